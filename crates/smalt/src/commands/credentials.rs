//! The commands that print what a client needs: `connection-string`, `sas` and `token`.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::json;
use smalt_admin::SasRequest;
use smalt_auth::bearer;
use smalt_service::AccountSettings;
use smalt_store::Env;

use crate::admin;
use crate::config::{AdminUrl, Listener, Listening, Options, SasFlags, TokenFlags};
use crate::error::Failure;
use crate::remote::{self, Connection, GRACE};
use crate::services;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
const UNKNOWN: &str = "no account has that name; give the server's --config or AZURITE_ACCOUNTS";

fn account(options: &Options, wanted: Option<&str>) -> Result<Arc<AccountSettings>, Failure> {
    Ok(options.accounts(0)?.find(wanted).ok_or(UNKNOWN)?)
}

#[derive(Deserialize)]
struct Overview {
    endpoints: BTreeMap<String, String>,
    accounts: Vec<Listed>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listed {
    name: String,
    connection_string: String,
}

/// An account, as a running server has it or as one with these settings would.
struct Access {
    account: Listed,
    /// By the service's name in lower case.
    origins: BTreeMap<String, String>,
    server: Option<Connection>,
}

impl Access {
    async fn find(options: &Options, url: Option<&AdminUrl>, wanted: Option<&str>) -> Result<Self, Failure> {
        if url.is_none() && options.names_addresses() {
            return Self::by_settings(options, wanted);
        } else if url.is_none() && !remote::is_running(options, GRACE).await? {
            let access = Self::by_settings(options, wanted)?;
            eprintln!("No server is running here, so this is for one with these settings.");
            return Ok(access);
        }
        let server = Connection::open(options, url, GRACE).await?;
        let Overview { endpoints, accounts } = remote::read(server.ask("GET", "/overview", json!({})).await?)?;
        let account = accounts.into_iter().find(|account| AccountSettings::is_meant(&account.name, wanted));
        Ok(Self {
            account: account.ok_or("the server has no account of that name")?,
            origins: endpoints,
            server: Some(server),
        })
    }

    fn by_settings(options: &Options, wanted: Option<&str>) -> Result<Self, Failure> {
        let origin = |service: Listener| {
            let Listening { host, port, .. } = options.listening(service);
            if port == 0 {
                return Err("only the running server knows a port of 0; give its --location or its --admin-url");
            }
            let host = host
                .parse()
                .map_or(format!("{host}:{port}"), |ip| admin::reachable(SocketAddr::new(ip, port)).to_string());
            Ok((service.name(), format!("{}://{host}", if options.has_tls() { "https" } else { "http" })))
        };
        let origins = services::all().map(|service| origin(Listener::of(service))).collect::<Result<Vec<_>, _>>()?;
        let account = account(options, wanted)?;
        Ok(Self {
            account: Listed { name: account.name.clone(), connection_string: account.connection_string(&origins) },
            origins: origins.into_iter().map(|(service, origin)| (service.to_ascii_lowercase(), origin)).collect(),
            server: None,
        })
    }
}

pub(crate) async fn connection_string(
    options: &Options,
    url: Option<&AdminUrl>,
    account: Option<&str>,
) -> Result<String, Failure> {
    Ok(Access::find(options, url, account).await?.account.connection_string)
}

pub(crate) async fn sas(options: &Options, url: Option<&AdminUrl>, flags: &SasFlags) -> Result<String, Failure> {
    let SasFlags { account: wanted, container, blob, share, file, queue, table, permissions, lifetime, url: is_whole } =
        flags.clone();
    let Access { account: Listed { name, .. }, origins, server } =
        Access::find(options, url, wanted.as_deref()).await?;
    let request = SasRequest { account: wanted, container, blob, share, file, queue, table, permissions, lifetime };
    let sas = match server {
        Some(server) => remote::read(server.ask("POST", "/sas", json!(request)).await?["sas"].take())?,
        None => request.mint(
            &*account(options, Some(&name))?,
            &Vec::from_iter(services::all()),
            Env::system().clock.real(),
        )?,
    };
    if !is_whole {
        return Ok(sas);
    }
    let (service, parent) = request.parents().next().unwrap_or((services::SERVICES[0].service.name, ""));
    let origin = origins.get(&service.to_ascii_lowercase()).ok_or("that service is not served there")?;
    let path = request.item().map_or(parent.into(), |item| format!("{parent}/{item}"));
    Ok(format!("{origin}/{name}/{}?{sas}", utf8_percent_encode(&path, ESCAPED)))
}

pub(crate) async fn token(options: &Options, url: Option<&AdminUrl>, flags: &TokenFlags) -> Result<String, Failure> {
    if flags.identity.is_some() {
        let (server, asked) = (
            Connection::open(options, url, GRACE).await?,
            json!({ "identity": flags.identity, "resource": flags.resource }),
        );
        return remote::read(server.ask("POST", "/tokens", asked).await?["token"].take());
    }
    let account = account(options, flags.account.as_deref())?;
    let user = account.keys.tenant.directory.identity(&flags.user).map_or(&flags.user, |identity| &identity.object_id);
    Ok(bearer::mint(&account.keys, user, &flags.group, Env::system().clock.real(), flags.lifetime))
}
