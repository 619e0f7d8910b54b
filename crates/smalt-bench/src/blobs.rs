//! Requests to one container. Its blobs are numbered, and lie in folders of 1,000.

use base64::prelude::*;
use bytes::Bytes;
use md5::{Digest, Md5};

use crate::load;
use crate::request::Service::Blob;
use crate::request::{Check, Request, Target};

pub const FOLDER: usize = 1000;
pub const LARGE_BYTES: usize = 64 << 20;

pub struct Blobs {
    target: Target,
    /// Neighbours differ in content, so that an answer with the wrong blob shows. Each is with its MD5.
    contents: Vec<(Bytes, String)>,
}

fn name(number: usize) -> String {
    format!("folder{:05}/blob{:03}", number / FOLDER, number % FOLDER)
}

impl Blobs {
    pub fn of(target: Target, length: usize) -> Self {
        let content = |seed| {
            let bytes = load::random_bytes(length, seed);
            let md5 = BASE64_STANDARD.encode(Md5::digest(&bytes));
            (bytes.into(), md5)
        };
        Self { target, contents: (0..if length < 1 << 20 { 61 } else { 2 }).map(content).collect() }
    }

    /// Creates the container.
    pub fn create(self) -> crate::Result<Self> {
        let create = self.target.draft(Blob, "PUT", "bench").query("restype", "container");
        load::send(create.expect(201, Check::StatusOnly)).map(|()| self)
    }

    fn content(&self, number: usize) -> (Bytes, String) {
        self.contents[number % self.contents.len()].clone()
    }

    pub fn put(&self, number: usize) -> Request {
        let (content, md5) = self.content(number);
        let put = self.target.draft(Blob, "PUT", &format!("bench/{}", name(number)));
        put.header("x-ms-blob-type", "BlockBlob")
            .body("application/octet-stream", content)
            .expect(201, Check::Header(md5))
    }

    pub fn create_for_appends(&self, number: usize) -> Request {
        let put = self.target.draft(Blob, "PUT", &format!("bench/{}", name(number)));
        put.header("x-ms-blob-type", "AppendBlob").expect(201, Check::StatusOnly)
    }

    pub fn append(&self, number: usize) -> Request {
        let append = self.target.draft(Blob, "PUT", &format!("bench/{}", name(number))).query("comp", "appendblock");
        append.body("application/octet-stream", self.content(number).0).expect(201, Check::StatusOnly)
    }

    pub fn get(&self, number: usize) -> Request {
        let get = self.target.draft(Blob, "GET", &format!("bench/{}", name(number)));
        get.expect(200, Check::Content(self.content(number).0))
    }

    pub fn list(&self, folder: usize) -> Request {
        let list = self.target.draft(Blob, "GET", "bench").query("restype", "container").query("comp", "list");
        let prefix = format!("folder{folder:05}/");
        let check = Check::Counts(vec![(format!("<Name>{prefix}"), FOLDER)]);
        list.query("prefix", prefix).query("maxresults", FOLDER.to_string()).expect(200, check)
    }
}
