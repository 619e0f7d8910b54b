//! Databases as one stream of bytes, whatever their engines: the format of a backup.
//!
//! It is the line `Smalt backup, format N`, then frames: a length (four bytes, big-endian), a checksum (four) and that
//! many bytes, the first of which says what the rest is. Each checksum covers the frames before it too.
//!
//! | Kind | The rest |
//! |---|---|
//! | `N` | the name of the service whose rows follow |
//! | `R` | rows; then come, for each extent among them, its pieces or a `G` |
//! | `P` | the next piece of an extent, as it is stored |
//! | `G` | nothing: the extent was garbage, and is gone |
//! | `Z` | nothing: the end |

use async_stream::try_stream;
use bytes::{BufMut, Bytes};
use futures_util::Stream;
use prost::Message;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::sync::Mutex;

use crate::content::extent_rows::{self, Piece};
use crate::folder::FORMAT;
use crate::replication::Batch;
use crate::{Commit, Content, Database, Error, Key, Result, Snapshot, Step, Visitor};

const OPENING: &str = "Smalt backup, format ";
/// Above the largest batch of rows, and the largest piece.
const FRAME_BYTES: u32 = 16 << 20;

fn chain(previous: u32, frame: &[u8]) -> u32 {
    previous.rotate_left(1) ^ crc_fast::crc32_iscsi(frame)
}

/// The extents that rows name, each with its row's key.
fn extents(batch: &Batch) -> Result<Vec<(Bytes, Content)>> {
    let rows = batch.changes.iter().filter(|row| extent_rows::id_in(&row.key).is_some());
    rows.map(|row| Ok((row.key.clone(), Content::decode(row.value.clone().unwrap_or_default())?))).collect()
}

/// The archive of snapshots, each under its service's name.
pub fn write(snapshots: Vec<(&'static str, Snapshot)>) -> impl Stream<Item = Result<Bytes>> {
    let mut sum = 0;
    let mut frame = move |kind: u8, rest: &[u8]| {
        let mut frame = [&[0; 8][..], &[kind], rest].concat();
        sum = chain(sum, &frame[8..]);
        (&mut frame[..4]).put_u32(rest.len() as u32 + 1);
        (&mut frame[4..8]).put_u32(sum);
        Bytes::from(frame)
    };
    try_stream! {
        yield format!("{OPENING}{FORMAT}\n").into();
        for (service, snapshot) in snapshots {
            yield frame(b'N', service.as_bytes());
            let mut next = Some(Key::default());
            while let Some(start) = next {
                let batch;
                (batch, next) = snapshot.then.batch_from(&start).await?;
                yield frame(b'R', &batch.encode_to_vec());
                for (row, content) in extents(&batch)? {
                    for piece in Piece::all_of(content) {
                        match piece.read(&snapshot.now).await {
                            Err(Error::Damaged(_)) if !snapshot.is_held_now(&row).await? => {
                                yield frame(b'G', &[]);
                                break;
                            }
                            stored => yield frame(b'P', &stored?),
                        }
                    }
                }
            }
        }
        yield frame(b'Z', &[]);
    }
}

impl Snapshot {
    /// The collector removes an extent's last hold before its bytes.
    async fn is_held_now(&self, extent_row: &[u8]) -> Result<bool> {
        Ok(self.now.keys.scan(Vec::new(), vec![extent_rows::holds(extent_row)], Any(false)).await?.1.0)
    }
}

struct Any(bool);

impl Visitor for Any {
    fn visit(&mut self, _: &[u8], _: &[u8]) -> Result<Step> {
        self.0 = true;
        Ok(Step::Stop)
    }
}

/// Why an archive cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    #[error("it is not a Smalt backup")]
    Foreign,
    #[error("it is a backup of another format than {FORMAT}, which is what this Smalt reads")]
    UnknownFormat,
    #[error("it is cut short")]
    Short,
    #[error("it is damaged")]
    Damaged,
    #[error("{0}")]
    Input(std::io::Error),
    #[error(transparent)]
    Store(#[from] Error),
}

impl From<std::io::Error> for Unreadable {
    fn from(error: std::io::Error) -> Self {
        if error.kind() == std::io::ErrorKind::UnexpectedEof { Self::Short } else { Self::Input(error) }
    }
}

/// Reads an archive's frames, and checks each.
pub struct Frames<R> {
    input: R,
    sum: u32,
}

impl<R: AsyncRead + Unpin> Frames<R> {
    pub async fn open(mut input: R) -> Result<Self, Unreadable> {
        let (expected, mut found) = (format!("{OPENING}{FORMAT}\n"), Vec::new());
        (&mut input).take(expected.len() as u64).read_to_end(&mut found).await?;
        if found == expected.as_bytes() {
            return Ok(Self { input, sum: 0 });
        }
        Err(if found.starts_with(OPENING.as_bytes()) { Unreadable::UnknownFormat } else { Unreadable::Foreign })
    }

    async fn next(&mut self) -> Result<(u8, Bytes), Unreadable> {
        let (length, sum) = (self.input.read_u32().await?, self.input.read_u32().await?);
        if !(1..=FRAME_BYTES).contains(&length) {
            return Err(Unreadable::Damaged);
        }
        let mut frame = vec![0; length as usize];
        self.input.read_exact(&mut frame).await?;
        self.sum = chain(self.sum, &frame);
        if self.sum == sum { Ok((frame[0], Bytes::from(frame).slice(1..))) } else { Err(Unreadable::Damaged) }
    }

    /// Reads to the end, which shows that the archive is whole.
    pub async fn check(mut self) -> Result<(), Unreadable> {
        while self.next().await?.0 != b'Z' {}
        Ok(())
    }

    /// Stores everything in empty databases. `place` gives the one for a service and an account.
    pub async fn load<'a>(self, place: impl Fn(&str, &str) -> Option<&'a Database>) -> Result<(), Unreadable> {
        let (frames, mut service) = (Mutex::new(self), String::new());
        loop {
            let frame = frames.lock().await.next().await?;
            let batch = match frame {
                (b'N', name) => {
                    service = String::from_utf8_lossy(&name).into_owned();
                    continue;
                }
                (b'R', rows) => Batch::decode(rows).map_err(Error::from)?,
                (b'Z', _) => return Ok(()),
                _ => return Err(Unreadable::Damaged),
            };
            let database = |key: &[u8]| {
                crate::split_text(key).and_then(|(account, _)| place(&service, &account)).ok_or(Unreadable::Damaged)
            };
            for (row, content) in extents(&batch)? {
                let fetch = async |_, _| match frames.lock().await.next().await? {
                    (b'P', piece) => Ok(piece),
                    (b'G', _) => Err(Stop::Gone),
                    _ => Err(Unreadable::Damaged.into()),
                };
                if let Err(Stop::Failed(error)) = extent_rows::copy(database(&row)?, content, fetch).await {
                    return Err(error);
                }
            }
            let account = |key: &Key| memchr::memchr(0, key).map(|end| Key::from(&key[..end]));
            for writes in batch.into_writes()?.chunk_by(|left, right| account(&left.0) == account(&right.0)) {
                database(&writes[0].0)?.keys.commit(Commit { writes: writes.to_vec(), ..Commit::default() }).await?;
            }
        }
    }
}

/// Why the copy of an extent ended early.
enum Stop {
    Gone,
    Failed(Unreadable),
}

impl<E: Into<Unreadable>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}
