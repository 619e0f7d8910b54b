//! One HTTP/1.1 connection. It shares the processor with the server, so it allocates nothing for a request.

use std::ops::Range;

use bytes::Buf;
use httparse::Status::Complete;
use memchr::memmem;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::Result;
use crate::request::{Check, Request};

const BUFFER_BYTES: usize = 256 << 10;

pub struct Connection {
    wire: Wire,
    /// Of the last reply. A body that is compared as it arrives is not kept.
    head: Vec<u8>,
    body: Vec<u8>,
}

struct Wire {
    socket: TcpStream,
    buffer: Vec<u8>,
    unread: Range<usize>,
}

impl Connection {
    pub async fn open(port: u16) -> Result<Self> {
        let socket = TcpStream::connect(("127.0.0.1", port)).await?;
        socket.set_nodelay(true)?;
        let wire = Wire { socket, buffer: vec![0; BUFFER_BYTES], unread: 0..0 };
        Ok(Self { wire, head: Vec::new(), body: Vec::new() })
    }

    /// Sends a request and checks its reply.
    pub async fn exchange(&mut self, request: &Request) -> Result<()> {
        self.wire.socket.write_all_buf(&mut Buf::chain(&*request.head, &*request.body)).await?;
        let (status, length) = self.read_head().await?;
        self.body.clear();
        let is_right = match &request.check {
            Check::Content(content) if status == request.status => {
                let mut rest = Some(&**content);
                self.wire.read_body(length, |part| rest = rest.and_then(|rest| rest.strip_prefix(part))).await?;
                rest == Some(&[])
            }
            check => {
                self.wire.read_body(length, |part| self.body.extend_from_slice(part)).await?;
                status == request.status && self.passes(check)
            }
        };
        if is_right {
            return Ok(());
        }
        let shown = [&request.head, &self.head, &self.body[..self.body.len().min(2000)]].concat();
        Err(format!("a wrong answer:\n{}", String::from_utf8_lossy(&shown)).into())
    }

    fn passes(&self, check: &Check) -> bool {
        match check {
            Check::StatusOnly | Check::Content(_) => true,
            Check::Header(text) => memmem::find(&self.head, text.as_bytes()).is_some(),
            Check::Counts(texts) => {
                texts.iter().all(|(text, count)| memmem::find_iter(&self.body, text).count() == *count)
            }
        }
    }

    pub fn head(&self) -> &[u8] {
        &self.head
    }

    pub fn body(&self) -> &[u8] {
        &self.body
    }

    /// The text of the first element of this name in the last reply.
    pub fn element(&self, name: &str) -> Option<&str> {
        let (_, rest) = str::from_utf8(&self.body).ok()?.split_once(&format!("<{name}>"))?;
        Some(rest.split_once('<')?.0)
    }

    /// The status, and the body's length unless it comes in chunks.
    async fn read_head(&mut self) -> Result<(u16, Option<usize>)> {
        loop {
            self.wire.receive().await?;
            let mut headers = [httparse::EMPTY_HEADER; 48];
            let mut reply = httparse::Response::new(&mut headers);
            let Complete(size) = reply.parse(self.wire.unread())? else { continue };
            let header = |name| reply.headers.iter().find(|header| header.name.eq_ignore_ascii_case(name));
            let length = match header("content-length") {
                Some(length) => Some(str::from_utf8(length.value)?.parse()?),
                None => header("transfer-encoding").is_none().then_some(0),
            };
            let status = reply.code.unwrap_or_default();
            self.wire.take(size).clone_into(&mut self.head);
            return Ok((status, length));
        }
    }
}

impl Wire {
    fn unread(&self) -> &[u8] {
        &self.buffer[self.unread.clone()]
    }

    fn take(&mut self, length: usize) -> &[u8] {
        self.unread.start += length;
        &self.buffer[self.unread.start - length..self.unread.start]
    }

    async fn receive(&mut self) -> Result<()> {
        self.buffer.copy_within(self.unread.clone(), 0);
        let kept = self.unread.len();
        let received = self.socket.read(&mut self.buffer[kept..]).await?;
        self.unread = 0..kept + received;
        if received == 0 { Err("the server closed the connection".into()) } else { Ok(()) }
    }

    async fn read_exactly(&mut self, mut length: usize, mut sink: impl FnMut(&[u8])) -> Result<()> {
        loop {
            let part = self.take(length.min(self.unread.len()));
            sink(part);
            length -= part.len();
            if length == 0 {
                return Ok(());
            }
            self.receive().await?;
        }
    }

    async fn read_body(&mut self, length: Option<usize>, mut sink: impl FnMut(&[u8])) -> Result<()> {
        if let Some(length) = length {
            return self.read_exactly(length, sink).await;
        }
        loop {
            let Complete((line, length)) = httparse::parse_chunk_size(self.unread()).map_err(|_| "a bad chunk")? else {
                self.receive().await?;
                continue;
            };
            self.take(line);
            self.read_exactly(length as usize, &mut sink).await?;
            self.read_exactly("\r\n".len(), |_| ()).await?;
            if length == 0 {
                return Ok(());
            }
        }
    }
}
