//! The routes under `/geo`. Each answers with the overview as it is afterwards.

use std::time::Duration;

use http::StatusCode;
use serde::Deserialize;
use smalt_geo::{Geo, LONGEST_LAG};
use smalt_rest::Response;

use crate::{Refusal, json, parse};

/// How long a wait lasts beyond the lag, unless it says.
const WAIT: Duration = Duration::from_secs(60);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Nothing {}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Lag {
    lag: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Wait {
    timeout: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Failover {
    unplanned: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Rejoin {
    discard_diverged_data: bool,
}

/// Reads a length of time as people write it.
pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let text = text.trim().to_ascii_lowercase();
    let parsed = if text == "0" { Some(jiff::SignedDuration::ZERO) } else { text.parse().ok() };
    parsed.and_then(|parsed| parsed.try_into().ok()).ok_or("a time is a number with a unit, such as 500ms, 3s or 2h")
}

pub fn lag(text: &str) -> Result<Duration, &'static str> {
    Some(duration(text)?).filter(|&lag| lag <= LONGEST_LAG).ok_or("a lag is at most 24h")
}

pub(crate) async fn serve(geo: &Geo, method: &str, control: &str, body: &[u8]) -> Result<Response, Refusal> {
    match (method, control) {
        ("GET", "") => {}
        ("POST", "/pause" | "/resume") => {
            let Nothing {} = parse(body)?;
            geo.set_paused(control == "/pause").await?;
        }
        ("POST", "/lag") => geo.set_lag(lag(&parse::<Lag>(body)?.lag).map_err(Refusal::malformed)?).await?,
        ("POST", "/wait") => {
            let limit =
                parse::<Wait>(body)?.timeout.as_deref().map(duration).transpose().map_err(Refusal::malformed)?;
            let lag = geo.overview().await?.services.values().map(|service| service.lag_seconds).fold(0.0, f64::max);
            geo.wait(limit.unwrap_or(WAIT + Duration::from_secs_f64(lag))).await?;
        }
        ("POST", "/failover") if parse::<Failover>(body)?.unplanned => {
            return Ok(json(StatusCode::OK, &geo.fail_over_unplanned().await?));
        }
        ("POST", "/failover") => geo.fail_over_planned().await?,
        ("POST", "/rejoin") => geo.rejoin(parse::<Rejoin>(body)?.discard_diverged_data).await?,
        _ => return Err(Refusal::no_route()),
    }
    Ok(json(StatusCode::OK, &geo.overview().await?))
}
