//! The program: runs a subcommand, or starts a server and stops it on a signal.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::io;
use std::panic::PanicHookInfo;
use std::process::ExitCode;
use std::sync::LazyLock;

use smalt_store::Env;
use tracing_subscriber::fmt::writer::BoxMakeWriter;

use crate::config::{LogFormat, Options};
use crate::details::Details;
use crate::discovery::{Listing, Reachable};
use crate::error::Failure;
use crate::printer::{STDERR, STDOUT};
use crate::server::Instance;
use crate::stop::Stop;
use crate::{commands, greeting, runtime};

/// The whole program.
pub fn main() -> ExitCode {
    let outcome = Options::from_command_line().and_then(|options| {
        start_log(&options);
        runtime::build()?.block_on(async {
            match &options.command {
                Some(command) => commands::run(&options, command).await,
                None => serve(&options).await.map(|()| ExitCode::SUCCESS),
            }
        })
    });
    if let Err(error) = &outcome {
        STDERR.say(vec![format!("smalt: {error}")]);
    }
    if let Some(printer) = LazyLock::get(&STDERR) {
        printer.flush();
    }
    outcome.unwrap_or(ExitCode::FAILURE)
}

/// A command may wait for whoever reads its warnings, and a server must not.
fn start_log(options: &Options) {
    let writer = match options.is_server() {
        false => BoxMakeWriter::new(io::stderr),
        true => {
            std::panic::set_hook(Box::new(report_panic));
            BoxMakeWriter::new(|| &*STDERR)
        }
    };
    let log = tracing_subscriber::fmt().with_writer(writer).with_target(false);
    match options.log_format.unwrap_or_default() {
        LogFormat::Text => log.init(),
        LogFormat::Json => log.json().flatten_event(true).init(),
    }
}

/// The default hook would wait for standard error without a limit. This one flushes, since the process may be ending.
fn report_panic(panic: &PanicHookInfo<'_>) {
    let trace = Backtrace::capture();
    let trace = if trace.status() == BacktraceStatus::Captured { trace.to_string() } else { String::new() };
    STDERR.log(format!("smalt {panic}\n{trace}").as_bytes());
    STDERR.flush();
}

async fn serve(options: &Options) -> Result<(), Failure> {
    let stop = Stop::listen(options.stop_with_stdin == Some(true))?;
    // A server that cannot be listed can still be found by its location or its URL.
    let mut listing =
        (options.has_admin() && !options.for_library).then(|| Listing::begin(options.location()).ok()).flatten();
    let mut server = Instance::start(options, Env::system()).await?;
    if let Some(listing) = &mut listing {
        let Details { admin_url, admin_token, authority, .. } = Details::of(&server);
        listing
            .ready(&Reachable { url: admin_url, token: admin_token, authority, certificate: server.tls.given.clone() })
            .ok();
    }
    server.run_jobs();
    greeting::warn(options, &server).await;
    // On a terminal the two outputs mix, and the warnings belong first.
    STDERR.flush();
    STDOUT.say(greeting::started(options, &server));
    stop.asked(server.in_flight.clone()).await;
    drop(listing);
    let [before, after] = greeting::stopping(options, &server);
    STDOUT.say(before);
    server.stop().await;
    STDOUT.say(after);
    // This is the main thread, so the runtime's are still free to hear a second signal.
    STDOUT.flush();
    if let lost @ 1.. = STDOUT.dropped_or_unwritten() {
        tracing::warn!("{lost} lines were dropped, because standard output did not take them in time");
    }
    Ok(())
}
