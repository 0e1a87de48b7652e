//! The README's picture: requests lost and exit time, for each way of stopping.

const METHODS: [(&str, &str); 4] =
    [("no hook", "#b8bec6"), ("sleep 5", "#8c959f"), ("sleep 30", "#57606a"), ("Lull", "#1a7f37")];
const SHOWN: [(&str, &str); 4] = [
    ("fresh", "Fast requests"),
    ("slow", "Requests of 8 s"),
    ("lagging", "Balancer 8 s late"),
    ("pooled", "Busy keep-alives"),
];
const PANELS: [(&str, usize); 2] = [("Requests lost", 210), ("Seconds until the pod is gone", 490)];
const BAR: f64 = 220.0;
const LINE: usize = 15;

/// A kind of traffic, with the requests lost and the exit time under each method.
pub type Measured = (&'static str, Vec<[f64; 2]>);

/// `None` unless every row that it shows was measured.
pub fn draw(measured: &[Measured]) -> Option<String> {
    let rows = SHOWN
        .iter()
        .map(|(name, title)| Some((title, &measured.iter().find(|(row, _)| row == name)?.1)))
        .collect::<Option<Vec<_>>>()?;
    let text =
        |x: f64, y: usize, style: &str, words: &str| format!("<text x=\"{x:.0}\" y=\"{y}\"{style}>{words}</text>\n");
    let bold = " font-weight=\"bold\"";
    let height = 34 + rows.len() * LINE * 5;
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 760 {height}\" width=\"760\" font-family=\"sans-serif\" font-size=\"12\" fill=\"#1f2328\">\n\
         <rect width=\"760\" height=\"{height}\" fill=\"#fff\"/>\n"
    );
    PANELS.iter().for_each(|(title, left)| svg += &text(*left as f64, 20, bold, title));
    for (row, (title, cells)) in rows.iter().enumerate() {
        let top = 34 + row * LINE * 5;
        svg += &text(8.0, top + 2 * LINE + 4, bold, title);
        for (method, ((name, colour), cell)) in METHODS.iter().zip(*cells).enumerate() {
            let y = top + method * LINE;
            svg += &text(202.0, y + 10, " text-anchor=\"end\"", name);
            for (panel, (_, left)) in PANELS.iter().enumerate() {
                let most = rows.iter().flat_map(|(_, cells)| *cells).map(|cell| cell[panel]).fold(1.0, f64::max);
                let width = cell[panel] / most * BAR;
                svg +=
                    &format!("<rect x=\"{left}\" y=\"{y}\" width=\"{width:.1}\" height=\"12\" fill=\"{colour}\"/>\n");
                svg += &text(
                    *left as f64 + width + 4.0,
                    y + 10,
                    if *name == "Lull" { bold } else { "" },
                    &format!("{:.panel$}", cell[panel]),
                );
            }
        }
    }
    Some(svg + "</svg>\n")
}
