//! Requests to one table. Its entities are numbered.

use std::fmt::Write;

use crate::load;
use crate::request::Service::Table;
use crate::request::{Check, Draft, Request, Target};

pub const PARTITION: usize = 1000;
pub const BATCH: usize = 100;
const JSON: &str = "application/json;odata=minimalmetadata";

pub struct Entities {
    target: Target,
    pub table: &'static str,
    /// How many numbers share a partition.
    partition: usize,
    padding: String,
}

pub fn draft(target: Target, method: &'static str, resource: &str) -> Draft {
    target.draft(Table, method, resource).header("accept", JSON).header("dataserviceversion", "3.0")
}

fn row(number: usize) -> String {
    format!("row{number:09}")
}

fn has_once(number: usize) -> (String, usize) {
    (format!("\"Serial\":{number},"), 1)
}

impl Entities {
    /// Creates a table for entities whose JSON has about this length.
    pub fn create(target: Target, table: &'static str, length: usize, partition: usize) -> crate::Result<Self> {
        let create = draft(target, "POST", "Tables").body("application/json", format!(r#"{{"TableName":"{table}"}}"#));
        load::send(create.expect(201, Check::StatusOnly))?;
        let mut entities = Self { target, table, partition, padding: String::new() };
        entities.padding = load::random_text(length - entities.json(0, &row(0)).len(), 0);
        Ok(entities)
    }

    fn partition_key(&self, number: usize) -> String {
        format!("part{:05}", number / self.partition)
    }

    /// The property that a filter looks for has others before it.
    fn json(&self, number: usize, row: &str) -> String {
        let (partition, padding, is_even) = (self.partition_key(number), &self.padding, number.is_multiple_of(2));
        let keys = format!(r#""PartitionKey":"{partition}","RowKey":"{row}""#);
        format!(r#"{{{keys},"Name":"item {number}","Even":{is_even},"Serial":{number},"Text":"{padding}"}}"#)
    }

    pub fn insert(&self, number: usize) -> Request {
        self.insert_as(number, &row(number))
    }

    /// Inserts an entity right after the one of this number, under a row key that `mark` makes new.
    pub fn insert_after(&self, number: usize, mark: usize) -> Request {
        self.insert_as(number, &format!("{}-{mark}", row(number)))
    }

    fn insert_as(&self, number: usize, row: &str) -> Request {
        let insert = draft(self.target, "POST", self.table).header("prefer", "return-no-content");
        insert.body("application/json", self.json(number, row)).expect(204, Check::Header("W/\"datetime".into()))
    }

    /// Inserts the entities from `BATCH * batch` on.
    pub fn batch(&self, batch: usize) -> Request {
        const OUTER: &str = "batch_6a1f0c52-7d3e-4b89-a1c4-2e9f5b7d8c30";
        const INNER: &str = "changeset_c47e9b15-3a6d-4f02-8e71-9d5a2b4c6f18";
        let url = format!("{}/{}", self.target.url(Table), self.table);
        let mut body = format!("--{OUTER}\r\nContent-Type: multipart/mixed; boundary={INNER}\r\n\r\n");
        for number in batch * BATCH..(batch + 1) * BATCH {
            write!(
                body,
                "--{INNER}\r\nContent-Type: application/http\r\nContent-Transfer-Encoding: binary\r\n\r\n\
                 POST {url} HTTP/1.1\r\nContent-Type: application/json\r\nAccept: {JSON}\r\n\
                 Prefer: return-no-content\r\nDataServiceVersion: 3.0\r\n\r\n{}\r\n",
                self.json(number, &row(number))
            )
            .expect("writing to a string");
        }
        body.extend(["--", INNER, "--\r\n--", OUTER, "--\r\n"]);
        let batch = draft(self.target, "POST", "$batch").body(&format!("multipart/mixed; boundary={OUTER}"), body);
        batch.expect(202, Check::Counts(vec![("HTTP/1.1 204".into(), BATCH)]))
    }

    pub fn get(&self, number: usize) -> Request {
        let path = format!("{}(PartitionKey='{}',RowKey='{}')", self.table, self.partition_key(number), row(number));
        draft(self.target, "GET", &path).expect(200, Check::Counts(vec![has_once(number)]))
    }

    pub fn query(&self) -> Draft {
        draft(self.target, "GET", &format!("{}()", self.table))
    }

    /// The first page of a partition.
    pub fn page(&self, partition: usize) -> Request {
        let key = self.partition_key(partition * self.partition);
        let check = Check::Counts(vec![(format!("\"{key}\""), PARTITION)]);
        self.query().query("$filter", format!("PartitionKey eq '{key}'")).expect(200, check)
    }

    /// Looks through the whole table for one entity.
    pub fn search(&self, number: usize) -> Request {
        let check = Check::Counts(vec![has_once(number), ("\"RowKey\"".into(), 1)]);
        self.query().query("$filter", format!("Serial eq {number}")).expect(200, check)
    }
}
