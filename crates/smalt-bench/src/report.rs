//! Figures and tables, in Markdown.

/// With three significant digits, and commas between thousands.
pub fn figure(value: f64) -> String {
    if value < 99.95 {
        return format!("{value:.*}", if value < 9.995 { 2 } else { 1 });
    }
    let unit = 10f64.powf(value.log10().floor() - 2.0).max(1.0);
    let mut digits = format!("{:.0}", (value / unit).round() * unit);
    for at in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(at, ',');
    }
    digits
}

/// Begins a table whose columns after the first hold figures.
pub fn heading<S: AsRef<str>>(columns: &[S]) {
    println!();
    row(columns);
    println!("|---|{}", "--:|".repeat(columns.len() - 1));
}

pub fn row<S: AsRef<str>>(cells: &[S]) {
    println!("| {} |", cells.iter().map(S::as_ref).collect::<Vec<_>>().join(" | "));
}

#[cfg(test)]
mod tests {
    #[test]
    fn figures_have_three_digits() {
        let figures = [0.137, 9.996, 54.32, 99.96, 654.4, 1234.0, 99_960.0, 1_234_567.0].map(super::figure);
        assert_eq!(figures, ["0.14", "10.0", "54.3", "100", "654", "1,230", "100,000", "1,230,000"]);
    }
}
