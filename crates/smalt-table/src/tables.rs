//! Creating, deleting and finding tables.

use std::sync::Arc;

use prost::Message;
use smalt_protocol::time::EARLIEST;
use smalt_protocol::{Code, Error, Response, Result, token};
use smalt_service::{Call, Parent};
use smalt_store::{Key, Step, View};

use crate::filter::Filter;
use crate::page::{Next, Resume};
use crate::paging::{self, Selection};
use crate::strict_paging::{GAP, StrictPaging};
use crate::value::Value;
use crate::wire::render::Renderer;
use crate::wire::{format, options, path, payload};

const TABLES: &str = "Tables";

pub(crate) async fn create(call: &Call) -> Result<Response> {
    let name = payload::table_name(&payload::read(call).await?)?;
    call.principal.clone().authorize(smalt_auth::Action::CreateTable, &name, false)?;
    path::check_table_name(&name)?;
    let renderer = Renderer::new(call, TABLES)?;
    call.account.create_parent(&call.account.new_parent(&name)).await?;
    let location = format!("{}/{}", call.base_url(), path::table_link(&name));
    format::created(call, location, |response| renderer.single(response, |json| renderer.table(&name, json)))
}

pub(crate) async fn delete(call: &Call) -> Result<Response> {
    match call.delete_parent(async |_, _| Ok(())).await {
        // Here the table is the entity that is missing, in the collection of tables.
        Err(error) if error.code() == Code::TableNotFound => Err(Code::ResourceNotFound.into()),
        deleted => deleted.map(|()| format::no_content()),
    }
}

pub(crate) async fn get(call: &Call) -> Result<Response> {
    let renderer = Renderer::new(call, TABLES)?;
    let table = call.account.find_parent(&call.resource.parent).await?.ok_or(Code::ResourceNotFound)?;
    renderer.single(Response::ok(), |json| renderer.table(&table.name, json))
}

pub(crate) async fn query(call: &Call) -> Result<Response> {
    let query = Arc::new(Query { filter: options::filter(call)?, renderer: Renderer::new(call, TABLES)? });
    let size = paging::size(call)?;
    let start = options::continuation(call, "NextTableName")?;
    let start = start
        .map(|payload| Key::default().text(&payload.split('\u{1}').next().unwrap_or_default().to_ascii_lowercase()));
    let tables = call.account.parents();
    let range = tables.clone().bytes(start.as_deref().unwrap_or_default())..tables.clone().after_prefix();
    let read = async |tx: View, size| {
        let strict = StrictPaging::of(call, &tables, start.as_ref(), false);
        paging::read(call, &tx, vec![range.clone()], size, &query.renderer, query.clone(), strict).await
    };
    let page = paging::in_time(call, size, async |size| call.store().read(|tx| read(tx, size)).await).await?;
    let next = page.next.map(|Next { resume, row: (_, record), .. }| {
        let mut table = Parent::decode(record)?;
        table.name.extend((resume == Resume::After).then_some(GAP));
        Ok::<_, Error>(token::wrap(1, &format!("{}\u{1}{:016x}", table.name, table.modified - EARLIEST.0)))
    });
    Ok(query.renderer.end_collection(page.json).optional("x-ms-continuation-nexttablename", next.transpose()?))
}

struct Query {
    filter: Filter,
    renderer: Renderer,
}

impl Selection for Arc<Query> {
    fn skip(&self, _: &[u8], value: &[u8]) -> smalt_store::Result<Option<Step>> {
        let table = Parent::decode(value)?;
        let property = |name: &str| Ok((name == "TableName").then(|| Value::String(table.name.as_str().into())));
        Ok((!self.filter.matches(property)?).then_some(Step::Next))
    }

    fn write(&self, _: &[u8], value: &[u8], json: &mut Vec<u8>) -> smalt_store::Result<()> {
        json.push(b'{');
        self.renderer.table(&Parent::decode(value)?.name, json)?;
        json.push(b'}');
        Ok(())
    }
}
