//! Reading entities: one by its keys, or a page by a filter.

use std::sync::Arc;

use smalt_protocol::{Code, Response, Result, token};
use smalt_service::Call;
use smalt_service::faults::Quota;
use smalt_store::{Key, KeyRange, Step, View};

use crate::entity::{Entity, Record};
use crate::filter::{Filter, Plan};
use crate::key::EntityKey;
use crate::page::{Next, Resume};
use crate::paging::{self, Selection};
use crate::strict_paging::{GAP, StrictPaging};
use crate::wire::render::Renderer;
use crate::wire::{etag, options, path};
use crate::{console, sas};

pub(crate) async fn entity(call: &Call) -> Result<Response> {
    let key = path::entity_key(&call.resource.item)?;
    let filter = options::filter(call)?;
    let renderer = Renderer::new(call, &call.resource.parent)?;
    spend(call, &key.partition, 1)?;
    let read = async |tx| call.account.parent_with(&tx, &call.resource.parent, |table| vec![key.under(table)]).await;
    let (_, mut found) = call.store().read(read).await?;

    let record = found.pop().flatten().filter(|_| sas::covers(call, &key)).ok_or(Code::ResourceNotFound)?;
    let entity = Entity::new(key, &record)?;
    Code::ResourceNotFound.unless(filter.matches(|name| entity.get(name))?)?;
    Ok(renderer
        .single(Response::ok(), |json| renderer.entity(&entity, json))?
        .header("etag", etag::format(entity.record.timestamp)))
}

pub(crate) async fn entities(call: &Call) -> Result<Response> {
    let filter = options::filter(call)?;
    let size = paging::size(call)?;
    let mut plan = Plan::of(&filter);
    if let Some(bounds) = sas::bounds(call) {
        plan.restrict(&bounds);
    }
    let seeks = plan.seeks();
    let (partition, is_point, start) = (plan.partition(), plan.is_point(), resume_at(call)?);
    if let Some(start) = &start {
        plan.start_at(start.clone());
    }
    let rows = plan.limits_rows().then(|| plan.rows.clone());
    let query = Arc::new(Query { filter, rows, renderer: Renderer::new(call, &call.resource.parent)? });
    let read = async |tx: View, size| {
        let table = call.account.items(call.account.parent(&tx, &call.resource.parent).await?.id);
        let matches = Matches { query: query.clone(), prefix: table.len() };
        let strict = StrictPaging::of(call, &table, start.as_ref(), true).filter(|_| !is_point);
        paging::read(call, &tx, plan.ranges(&table), size, &query.renderer, matches, strict).await
    };
    let page = paging::in_time(call, size, async |size| call.store().read(|tx| read(tx, size)).await).await?;
    partition.map_or(Ok(()), |partition| spend(call, &partition, page.examined.max(1)))?;
    let cost = console::Cost { seeks, examined: page.examined, end: page.next.as_ref().map(|next| next.why) };
    let response = console::explain(&call.request, query.renderer.end_collection(page.json), cost);
    match page.next {
        Some(next) => with_continuation(call, response, next),
        None => Ok(response),
    }
}

/// The inverse of [`resume_at`].
fn with_continuation(call: &Call, response: Response, Next { resume, row: (next, _), .. }: Next) -> Result<Response> {
    let next = EntityKey::decode(&next[call.account.items(0).len()..])?;
    let row = match resume {
        Resume::At => Some(next.row.into_owned()),
        Resume::After => Some(format!("{}{GAP}", next.row)),
        Resume::AtPartition => None,
    };
    Ok(response
        .header("x-ms-continuation-nextpartitionkey", token::wrap(1, &next.partition))
        .optional("x-ms-continuation-nextrowkey", row.map(|row| token::wrap(1, &row))))
}

pub(crate) fn spend(call: &Call, partition: &str, entities: usize) -> Result<()> {
    const ENTITIES: Quota =
        Quota { exceeded: "The partition is over its 2,000 entities a second.", per_second: 2000.0 };
    call.spend(&ENTITIES, &[&call.resource.parent, partition], entities as u64)
}

fn resume_at(call: &Call) -> Result<Option<Key>> {
    match (options::continuation(call, "NextPartitionKey")?, options::continuation(call, "NextRowKey")?) {
        (Some(partition), row) => Ok(Some(Key::default().text(&partition).text(&row.unwrap_or_default()))),
        (None, Some(_)) => Err(Code::InvalidInput.because("NextRowKey needs NextPartitionKey.")),
        (None, None) => Ok(None),
    }
}

struct Query {
    filter: Filter,
    /// The encoded row keys outside which nothing matches.
    rows: Option<Vec<KeyRange>>,
    renderer: Renderer,
}

struct Matches {
    query: Arc<Query>,
    /// The length of the table's prefix.
    prefix: usize,
}

impl Matches {
    fn key<'a>(&self, key: &'a [u8]) -> smalt_store::Result<EntityKey<'a>> {
        EntityKey::decode(&key[self.prefix..])
    }

    /// In a range of several partitions, skips the rows of each that the filter excludes.
    fn seek_rows(&self, key: &[u8]) -> Option<Step> {
        let rows = self.query.rows.as_ref()?;
        let (_, row) = smalt_store::split_text(&key[self.prefix..])?;
        let partition = || Key::from(&key[..key.len() - row.len()]);
        match rows.get(rows.partition_point(|range| &*range.end <= row)) {
            Some(next) => (row < &*next.start).then(|| Step::Seek(partition().bytes(&next.start))),
            None => Some(Step::Seek(partition().after_prefix())),
        }
    }
}

impl Selection for Matches {
    fn skip(&self, key: &[u8], value: &[u8]) -> smalt_store::Result<Option<Step>> {
        let record = Record::new(value)?;
        let matches = self.query.filter.matches(
            #[inline(always)]
            |name| record.get(name, || self.key(key)),
        )?;
        Ok((!matches).then(|| self.seek_rows(key).unwrap_or(Step::Next)))
    }

    fn write(&self, key: &[u8], value: &[u8], json: &mut Vec<u8>) -> smalt_store::Result<()> {
        json.push(b'{');
        self.query.renderer.entity(&Entity::new(self.key(key)?, value)?, json)?;
        json.push(b'}');
        Ok(())
    }
}
