//! What the program says when it starts and stops.

use std::collections::BTreeSet;

use smalt_admin::{LocalAuthority, TRUST_VARIABLES};
use smalt_azurite::Program;
use smalt_service::DEVELOPMENT_KEY;

use crate::config::{DEVELOPMENT_ACCOUNT, Listener, OAuth, Options};
use crate::details::Details;
use crate::server::Instance;
use crate::services::is_optional;

pub(crate) async fn warn(options: &Options, server: &Instance) {
    if options.uses_published_key() && server.addresses().any(|(_, address)| !address.ip().is_loopback()) {
        tracing::warn!(
            "listening beyond loopback with the published development key: whoever can connect owns the data"
        );
    }
    if let minutes @ 1.. = server.env.set_back().as_secs() / 60 {
        tracing::warn!(
            "storage time is {minutes} minutes ahead, as data was written before the clock was set back; --reset-clock \
             brings it back, and the leases and messages of that time then last as much longer"
        );
    }
    if options.oauth == Some(OAuth::Basic) {
        tracing::warn!("--oauth basic checks no signature, so it is no protection: anyone can write such a token");
    }
    if let Some(refused) =
        server.tls.local.as_ref().map(|local| local.refused_names()).filter(|names| !names.is_empty())
    {
        tracing::warn!(
            "the local authority was made without {}, so clients will refuse HTTPS there; to make one with these names, stop \
             this server and run `smalt authority --replace` with its --location, --config, --host and --host-name",
            refused.join(", ")
        );
    }
    let accounts = server.accounts.all();
    if accounts.iter().flat_map(|account| &account.automation.subscriptions).any(|subscribed| subscribed.is_held) {
        tracing::warn!("this is a restored copy, so its webhooks get no events until `smalt events resume`");
    }
    if accounts.iter().flat_map(|account| &account.automation.lifecycle).any(|lifecycle| lifecycle.is_held) {
        tracing::warn!(
            "this is a restored copy, so its stored lifecycle policies do not run until `smalt lifecycle resume`"
        );
    }
    let scopes =
        server.accounts.tenant().directory.declared_assignments().iter().filter_map(|assignment| assignment.scope());
    let unknown = BTreeSet::from_iter(
        scopes.map(|scope| scope.account).filter(|name| !name.is_empty() && server.accounts.get(name).is_none()),
    );
    for name in unknown {
        tracing::warn!("the configuration assigns a role on the account {name:?}, and no account has that name yet");
    }
    if let Some(folder) = options.location().filter(|folder| smalt_azurite::is_workspace(folder))
        && server.is_empty().await
    {
        tracing::warn!(
            "{folder:?} holds an Azurite workspace and no Smalt data; to bring it over, stop this server and run: \
             smalt import-azurite {folder:?} --location {folder:?}"
        );
    }
}

pub(crate) fn started(options: &Options, server: &Instance) -> Vec<String> {
    if options.for_library {
        return vec![serde_json::to_string(&Details::of(server)).unwrap_or_default()];
    }
    let mut lines = match options.azurite {
        Some(program) => as_azurite(program, options, server),
        None => own(options, server),
    };
    lines.extend(seed(options, server));
    if let Some(Ok(bundle)) = server.tls.required_authority().map(LocalAuthority::bundle) {
        let file = format!("'{}'", bundle.display().to_string().replace('\'', r"'\''"));
        lines.push("To make clients trust this server:".into());
        lines.push(format!("  export {}", TRUST_VARIABLES.map(|name| format!("{name}={file}")).join(" ")));
    }
    lines
}

pub(crate) fn seed(options: &Options, server: &Instance) -> Option<String> {
    options.uses_seed().then(|| format!("The seed is {0}; --seed {0} makes the same choices again.", server.seed))
}

fn own(options: &Options, server: &Instance) -> Vec<String> {
    let scheme = server.scheme();
    let data = options.location().map_or("memory only".into(), |folder| folder.display().to_string());
    let data = server.cluster.as_ref().map_or(data, |cluster| cluster.describe());
    let mut lines = vec![format!("Smalt {}, data in {data}", env!("CARGO_PKG_VERSION"))];
    lines.extend(server.addresses().map(|(service, address)| format!("  {service:5}  {scheme}://{address}")));
    lines.extend(admin_lines(options, server));
    // Any other key is a secret.
    if let Some(account) =
        server.accounts.get(DEVELOPMENT_ACCOUNT).filter(|account| account.key_text() == DEVELOPMENT_KEY)
    {
        lines.extend(["Connection string:".into(), format!("  {}", account.connection_string(&server.origins()))]);
    }
    lines
}

/// A token that was given is not repeated if the port can be reached from elsewhere, since such logs tend to be shared.
fn admin_lines(options: &Options, server: &Instance) -> Vec<String> {
    let Some((address, admin)) = &server.admin else { return Vec::new() };
    let is_shown = options.admin_token.is_none() || address.ip().is_loopback();
    let token = String::from_iter(form_urlencoded::byte_serialize(admin.token.reveal().as_bytes()));
    // A browser keeps a fragment to itself, so the token reaches no proxy's log.
    let fragment = if is_shown { format!("#token={token}") } else { String::new() };
    let scheme = server.scheme();
    vec![format!("  Admin  {scheme}://{address}"), "Console:".into(), format!("  {}/{fragment}", server.url(*address))]
}

fn as_azurite(program: Program, options: &Options, server: &Instance) -> Vec<String> {
    let lines = |listener: Listener| {
        let (service, address) = server.addresses().find(|(service, _)| *service == listener.name())?;
        let asked = options.listening(listener);
        Some(match is_optional(service) {
            true => vec![format!("  {service:5}  {}://{address}", server.scheme())],
            false => {
                program.started(service, server.scheme(), &format!("{}:{}", asked.host, asked.port), address).into()
            }
        })
    };
    Listener::all().filter_map(lines).flatten().chain(admin_lines(options, server)).collect()
}

/// The lines for before and after stopping.
pub(crate) fn stopping(options: &Options, server: &Instance) -> [Vec<String>; 2] {
    [Program::closing, Program::closed].map(|line| {
        let services = server.addresses().map(|(service, _)| service).filter(|service| !is_optional(service));
        services.filter_map(|service| Some(line(options.azurite?, service))).collect()
    })
}
