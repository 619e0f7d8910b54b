//! A line chart in SVG, with both axes logarithmic.

use crate::report::figure;

const COLOURS: [&str; 6] = ["#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9"];
/// The edges of the plotted area.
const LEFT: f64 = 80.0;
const RIGHT: f64 = 500.0;
const TOP: f64 = 40.0;
const BOTTOM: f64 = 360.0;
const LINE_HEIGHT: f64 = 15.0;

fn label(x: f64, y: f64, anchor: &str, colour: &str, text: &str) -> String {
    format!(r#"<text x="{x:.0}" y="{y:.0}" dy="4" text-anchor="{anchor}" fill="{colour}">{text}</text>"#)
}

/// Each series has a rate for each size, and the sizes grow by a constant factor.
pub fn rates(unit: &str, sizes: &[usize], series: &[(&str, Vec<f64>)]) -> String {
    let logarithms = || series.iter().flat_map(|(_, rates)| rates).map(|rate| rate.log10());
    let (low, high) = (logarithms().fold(f64::MAX, f64::min).floor(), logarithms().fold(0.0, f64::max).ceil());
    let x = |step: usize| LEFT + (RIGHT - LEFT) * step as f64 / (sizes.len() - 1) as f64;
    let y = |rate: f64| BOTTOM - (BOTTOM - TOP) * (rate.log10() - low) / (high - low);

    let mut svg = vec![
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 740 420" font-family="sans-serif" font-size="13">"#
            .into(),
        r#"<rect width="740" height="420" fill="white"/>"#.into(),
        label(LEFT, TOP - 22.0, "middle", "black", "per second"),
        label((LEFT + RIGHT) / 2.0, BOTTOM + 42.0, "middle", "black", unit),
    ];
    for rate in (low as i32..=high as i32).map(|power| 10f64.powi(power)) {
        svg.push(format!(r#"<path d="M{LEFT} {:.0}H{RIGHT}" stroke="lightgray"/>"#, y(rate)));
        svg.push(label(LEFT - 10.0, y(rate), "end", "black", &figure(rate)));
    }
    for (step, &size) in sizes.iter().enumerate() {
        svg.push(label(x(step), BOTTOM + 20.0, "middle", "black", &figure(size as f64)));
    }
    let mut lines: Vec<_> = series.iter().zip(COLOURS).collect();
    let end = |rates: &[f64]| y(rates[sizes.len() - 1]);
    lines.sort_by(|((_, left), _), ((_, right), _)| end(left).total_cmp(&end(right)));
    let mut name_at = 0.0;
    for ((name, rates), colour) in lines {
        let points =
            String::from_iter(rates.iter().enumerate().map(|(step, &rate)| format!("{},{:.0} ", x(step), y(rate))));
        svg.push(format!(r#"<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2.5"/>"#));
        name_at = end(rates).max(name_at + LINE_HEIGHT);
        svg.push(label(RIGHT + 10.0, name_at, "start", colour, name));
    }
    svg.join("\n") + "\n</svg>\n"
}
