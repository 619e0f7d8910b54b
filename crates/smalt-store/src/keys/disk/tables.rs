//! SQLite's tables, and the transactions that change them: taking a layer, and emptying a pack.
//!
//! `kv` has each row's value, or as text its place. `packs` says how much of each pack those places still name.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;

use rusqlite::{Connection, OptionalExtension, Row, ToSql, params};

use super::connection::{last_version, run};
use super::journal::Segment;
use super::layers::Value;
use super::packs::{PACKED_BYTES, PackId, Packs, Place, read_at};
use super::record::Record;
use crate::Result;
use crate::folder::unless_missing;

/// A pack is kept for as long as this share of it is in use. Otherwise its values move into SQLite, once and for good.
const LEAST_PERCENT_IN_USE: u64 = 60;
/// Less than this is not worth a file.
const LEAST_PACK_BYTES: u64 = 4 << 20;

pub(super) const SCHEMA: &str = "
    BEGIN;
    CREATE TABLE kv (
        id INTEGER PRIMARY KEY,
        k BLOB NOT NULL UNIQUE,
        version INTEGER NOT NULL,
        sum INTEGER NOT NULL,
        v BLOB NOT NULL
    );
    CREATE TABLE last_commit (version INTEGER NOT NULL);
    INSERT INTO last_commit VALUES (0);
    COMMIT;";

/// The first pack that is kept makes this table.
const PACKS: &str = "
    CREATE TABLE IF NOT EXISTS packs (id INTEGER PRIMARY KEY, bytes INTEGER NOT NULL, in_use INTEGER NOT NULL)";

/// Each with how much of it is in use.
fn packs_where(connection: &Connection, condition: &str) -> Result<Vec<(PackId, u64)>> {
    if !connection.table_exists(None, "packs")? {
        return Ok(Vec::new());
    }
    let mut statement =
        connection.prepare_cached(&format!("SELECT id, max(in_use, 0) FROM packs WHERE {condition}"))?;
    let number = |row: &Row, column| row.get::<usize, i64>(column).map(i64::cast_unsigned);
    let packs = statement.query_map([], |row| Ok((number(row, 0)?, number(row, 1)?)))?;
    Ok(packs.collect::<Result<_, _>>()?)
}

pub(super) fn kept_packs(connection: &Connection) -> Result<BTreeSet<PackId>> {
    Ok(packs_where(connection, "true")?.into_iter().map(|(pack, _)| pack).collect())
}

/// The pack with the least in use, of those that have too little, if the disk has room to empty it.
pub(super) fn most_wasteful_pack(connection: &Connection, packs: &Packs) -> Result<Option<PackId>> {
    let wasteful = format!("in_use * 100 < bytes * {LEAST_PERCENT_IN_USE} ORDER BY in_use LIMIT 1");
    let found = packs_where(connection, &wasteful)?.pop();
    Ok(found.filter(|(_, in_use)| packs.has_room_to_move(*in_use)).map(|(pack, _)| pack))
}

/// Writes the rows of a pack's layer, unless SQLite has them already. Returns whether the pack is still needed.
pub(super) fn take_layer(connection: &Connection, packs: &Packs, segment: &Segment) -> Result<bool> {
    let layer = &segment.layer;
    if last_version(connection)? >= layer.version {
        return Ok(kept_packs(connection)?.contains(&layer.pack));
    }
    let packed = |value: &Value| if let Value::Packed(place) = value { u64::from(place.length) } else { 0 };
    let in_use: u64 = layer.rows.values().filter_map(|row| row.value.as_ref()).map(packed).sum();
    let is_worth_keeping = in_use >= LEAST_PACK_BYTES && in_use * 100 >= segment.end * LEAST_PERCENT_IN_USE;
    let is_kept = (is_worth_keeping || !packs.has_room_to_move(in_use)) && segment.watched.check().is_ok();

    run(connection, "BEGIN IMMEDIATE")?;
    let mut insert =
        connection.prepare_cached("INSERT OR IGNORE INTO kv (k, version, sum, v) VALUES (?1, ?2, ?3, ?4)")?;
    let mut update = connection.prepare_cached("UPDATE kv SET version = ?2, sum = ?3, v = ?4 WHERE id = ?1")?;
    let mut delete = connection.prepare_cached("DELETE FROM kv WHERE id = ?1")?;
    let mut freed = HashMap::<PackId, i64>::new();
    let mut replaced = |key: &[u8]| -> Result<Option<i64>> {
        let Some((id, place)) = find(connection, key)? else { return Ok(None) };
        if let Some(place) = place {
            *freed.entry(place.pack).or_default() += i64::from(place.length);
        }
        Ok(Some(id))
    };
    for (key, row) in &layer.rows {
        let value: &dyn ToSql = match &row.value {
            Some(Value::Here(value)) => &&**value,
            Some(Value::Packed(place)) if is_kept => &place.to_string(),
            Some(Value::Packed(place)) => &value_at(&segment.file, *place)?,
            None => {
                replaced(key)?.map(|id| delete.execute([id])).transpose()?;
                continue;
            }
        };
        let version = row.version.cast_signed();
        if insert.execute(params![&**key, version, row.sum, value])? == 0 {
            update.execute(params![replaced(key)?, version, row.sum, value])?;
        }
    }
    if is_kept {
        run(connection, PACKS)?;
        let numbers = [layer.pack, segment.end, in_use].map(u64::cast_signed);
        connection.prepare_cached("INSERT INTO packs VALUES (?1, ?2, ?3)")?.execute(numbers)?;
    }
    for (pack, bytes) in freed {
        let mut free = connection.prepare_cached("UPDATE packs SET in_use = in_use - ?2 WHERE id = ?1")?;
        free.execute([pack.cast_signed(), bytes])?;
    }
    connection.prepare_cached("UPDATE last_commit SET version = ?1")?.execute([layer.version.cast_signed()])?;
    run(connection, "COMMIT")?;
    Ok(is_kept)
}

/// Moves the values that rows still name from a pack into SQLite.
///
/// It goes by the pack's own records, and not by the count in `packs`, so that damage to that count loses nothing.
pub(super) fn empty_pack(connection: &Connection, packs: &Packs, pack: PackId) -> Result<()> {
    run(connection, "BEGIN IMMEDIATE")?;
    if let Some(file) = unless_missing(File::open(packs.path(pack)))? {
        let mut update = connection.prepare_cached("UPDATE kv SET v = ?2 WHERE id = ?1")?;
        let rows = rows_by_records(connection, &file, pack)?;
        for (id, place) in rows.map_or_else(|| rows_by_search(connection, pack), Ok)? {
            update.execute(params![id, value_at(&file, place)?])?;
        }
    }
    run(connection, PACKS)?;
    connection.execute("DELETE FROM packs WHERE id = ?1", [pack.cast_signed()])?;
    run(connection, "COMMIT")
}

/// The ids of the rows whose values are in a pack, unless one of its records is damaged.
fn rows_by_records(connection: &Connection, file: &File, pack: PackId) -> Result<Option<Vec<(i64, Place)>>> {
    let (mut rows, mut end) = (Vec::new(), 0);
    while let Some(record) = Record::read(file, pack, end)? {
        for change in &record.table.changes {
            if let Some(place) = record.place_of(change).filter(|place| u64::from(place.length) >= PACKED_BYTES)
                && let Some((id, Some(named))) = find(connection, &change.key)?
                && named == place
            {
                rows.push((id, place));
            }
        }
        end = record.end();
    }
    Ok((end >= file.metadata()?.len()).then_some(rows))
}

/// The same, by looking at every row.
fn rows_by_search(connection: &Connection, pack: PackId) -> Result<Vec<(i64, Place)>> {
    let mut statement = connection.prepare("SELECT id, v FROM kv WHERE typeof(v) = 'text' AND v LIKE ?1")?;
    let rows = statement
        .query_map([format!("{pack} %")], |row| Ok(Some(row.get(0)?).zip(Place::parse(row.get_ref(1)?.as_bytes()?))))?;
    Ok(rows.filter_map(Result::transpose).collect::<Result<_, _>>()?)
}

/// A row's id, and the place of its value if that is in a pack.
fn find(connection: &Connection, key: &[u8]) -> Result<Option<(i64, Option<Place>)>> {
    let mut statement =
        connection.prepare_cached("SELECT id, iif(typeof(v) = 'text', v, NULL) FROM kv WHERE k = ?1")?;
    let found =
        statement.query_row([key], |row| Ok((row.get(0)?, row.get_ref(1)?.as_bytes().ok().and_then(Place::parse))));
    Ok(found.optional()?)
}

/// What a pack has lost becomes an empty value, which fails the row's checksum when it is read.
fn value_at(file: &File, place: Place) -> Result<Vec<u8>> {
    Ok(read_at(file, place.offset, place.length)?.unwrap_or_default())
}
