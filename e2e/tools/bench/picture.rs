//! The README's picture: requests lost and exit time, for each way of stopping. Lull's is a workload's third stop.

const METHODS: [(&str, &str); 4] =
    [("no hook", "#b8bec6"), ("sleep 5", "#8c959f"), ("sleep 30", "#57606a"), ("Lull", "#1a7f37")];
/// Each row's name, its title, and the line under that.
const PICTURED_ROWS: [(&str, &str, &str); 10] = [
    ("fresh", "Fast requests", "50 a second"),
    ("slow", "Slow requests", "8 s each"),
    ("lagging", "Lagging balancer", "8 s late"),
    ("pooled", "Busy keep-alives", "with Lull's proxy"),
    ("graceful-pool", "Busy keep-alives", "a graceful app, no proxy"),
    ("grpc", "A gRPC channel", "grpc-go's GracefulStop"),
    ("scraped", "Scraped", "by Prometheus"),
    ("health-checked", "Health-checked", "by three HAProxies"),
    ("subscribed", "Subscribed", "endless event streams"),
    ("production", "Those three at once", "on a lagging balancer"),
];
const PANELS: [(&str, usize); 2] =
    [("Requests lost (Lull: a third stop)", 210), ("Seconds until the pod is gone", 490)];
const BAR: f64 = 220.0;
const LINE: usize = 13;
/// A row has a line for each method, and a gap.
const ROW: usize = METHODS.len() * LINE + 12;

/// A kind of traffic, with the requests lost and the exit time under each method.
pub type Measured = (&'static str, Vec<[f64; 2]>);

/// `None` unless every row that it shows was measured.
pub fn draw(measured: &[Measured]) -> Option<String> {
    let rows = PICTURED_ROWS
        .iter()
        .map(|(name, title, detail)| Some(([title, detail], &measured.iter().find(|(row, _)| row == name)?.1)))
        .collect::<Option<Vec<_>>>()?;
    let text =
        |x: f64, y: usize, style: &str, words: &str| format!("<text x=\"{x:.0}\" y=\"{y}\"{style}>{words}</text>\n");
    let bold = " font-weight=\"bold\"";
    let height = 34 + rows.len() * ROW;
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 760 {height}\" width=\"760\" font-family=\"sans-serif\" font-size=\"12\" fill=\"#1f2328\">\n\
         <title>Requests lost and seconds until the pod is gone, for each kind of traffic and way of stopping</title>\n\
         <rect width=\"760\" height=\"{height}\" fill=\"#fff\"/>\n"
    );
    PANELS.iter().for_each(|(title, left)| svg += &text(*left as f64, 20, bold, title));
    for (row, ([title, detail], cells)) in rows.iter().enumerate() {
        let top = 34 + row * ROW;
        svg += &text(8.0, top + 2 * LINE - 3, bold, title);
        svg += &text(8.0, top + 3 * LINE - 1, " fill=\"#57606a\"", detail);
        for (method, ((name, colour), cell)) in METHODS.iter().zip(*cells).enumerate() {
            let y = top + method * LINE;
            svg += &text(202.0, y + 10, " text-anchor=\"end\"", name);
            for (panel, (_, left)) in PANELS.iter().enumerate() {
                let most = rows.iter().flat_map(|(_, cells)| *cells).map(|cell| cell[panel]).fold(1.0, f64::max);
                let width = cell[panel] / most * BAR;
                svg +=
                    &format!("<rect x=\"{left}\" y=\"{y}\" width=\"{width:.1}\" height=\"11\" fill=\"{colour}\"/>\n");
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
