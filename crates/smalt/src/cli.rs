//! The program: starts a server, greets, and stops on a signal.

use std::fmt::Write as _;
use std::io::{self, Write};
use std::process::ExitCode;

use smalt_store::Env;

use crate::config::{DEVELOPMENT_ACCOUNT, Options};
use crate::server::{Server, StartError};

pub fn main() -> ExitCode {
    tracing_subscriber::fmt().with_writer(io::stderr).with_target(false).init();
    let serve = || -> Result<(), StartError> {
        let options = Options::from_command_line()?;
        tokio::runtime::Runtime::new()?.block_on(serve(&options))
    };
    match serve() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("smalt: {error}");
            ExitCode::FAILURE
        }
    }
}

async fn serve(options: &Options) -> Result<(), StartError> {
    let stop = stop_signal()?;
    let mut server = Server::start(options, Env::system()).await?;
    server.keep_up();
    // Whoever started the server may not be reading.
    io::stdout().write_all(greeting(options, &server).as_bytes()).ok();
    stop.await;
    server.stop().await;
    Ok(())
}

fn greeting(options: &Options, server: &Server) -> String {
    let data = match options.location() {
        Some(folder) => format!("data in {}", folder.display()),
        None => "data in memory only".to_owned(),
    };
    let mut text = format!("Smalt {}, {data}\n", env!("CARGO_PKG_VERSION"));
    for (service, address) in server.addresses() {
        writeln!(text, "  {service:5}  http://{address}").expect("writing to a string");
    }
    if options.has_development_account() {
        let endpoints = server
            .addresses()
            .map(|(service, address)| format!("{service}Endpoint=http://{address}/{DEVELOPMENT_ACCOUNT};"));
        let key = crate::config::DEVELOPMENT_KEY;
        text += &format!(
            "Connection string:\n  DefaultEndpointsProtocol=http;AccountName={DEVELOPMENT_ACCOUNT};AccountKey={key};"
        );
        text.extend(endpoints.chain(["\n".to_owned()]));
    }
    text
}

/// Listens from this call on, so that an early signal is not lost.
#[cfg(unix)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(windows)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { interrupt.recv().await.unwrap_or_default() })
}
