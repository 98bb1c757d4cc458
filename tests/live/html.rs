//! HTML reports in headless Chromium.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::report::{REAL, real, render, with_markup};
use crate::retained::{gallery, retained};
use crate::support::{has_tool, newest_jdk, run};

/// Opens each report's page in a frame, and gives what `probe`, the body of a function of `page`, returns for each.
fn browse(reports: &[Value], probe: &str) -> Option<Vec<Value>> {
    if !has_tool("chromium") {
        return None;
    }
    let folder = tempfile::tempdir().unwrap();
    let mut index = format!(
        "<script>onload = () => {{
           const probe = (page) => {{ {probe} }};
           const results = [...document.querySelectorAll('iframe')].map((frame) => probe(frame.contentDocument));
           document.body.textContent = JSON.stringify(results);
         }}</script><body>"
    );
    for (number, report) in reports.iter().enumerate() {
        fs::write(
            folder.path().join(format!("{number}.html")),
            render(report, "html").success().stdout,
        )
        .unwrap();
        index += &format!("<iframe width=1200 height=800 src={number}.html></iframe>");
    }
    fs::write(folder.path().join("index.html"), index).unwrap();

    let mut chromium = Command::new("chromium");
    chromium.args([
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-background-networking",
        "--no-first-run",
    ]);
    chromium.arg("--host-resolver-rules=MAP * ~NOTFOUND");
    chromium.args([
        "--allow-file-access-from-files",
        "--user-data-dir=profile",
        "--dump-dom",
        "index.html",
    ]);
    let shown = run(chromium.current_dir(&folder)).success();
    let body = shown
        .stdout
        .split_once("<body>")
        .and_then(|(_, rest)| rest.split_once("</body>"));
    let json = body
        .unwrap()
        .0
        .replace("&lt;", "<")
        .replace("&gt;", ">")
        .replace("&amp;", "&");
    Some(serde_json::from_str(&json).unwrap_or_else(|error| panic!("{error}: {shown:#?}")))
}

#[test]
fn names_full_of_markup_stay_text_and_nothing_is_loaded() {
    let probe = "return {
        outside: [...page.querySelectorAll('img, iframe, a, [src], [onerror], [href]:not([href=\"data:,\"])')].length
            + page.defaultView.performance.getEntriesByType('resource').length,
        scripts: page.scripts.length,
        shown: page.querySelector('main').textContent.includes('script><img src=x onerror=\"document.title='),
        overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth,
    };";
    let marked: Vec<Value> = REAL.iter().map(with_markup).collect();
    for (report, page) in marked
        .iter()
        .zip(browse(&marked, probe).unwrap_or_default())
    {
        assert_eq!(
            page,
            json!({"outside": 0, "scripts": 1, "shown": true, "overflows": false}),
            "{}",
            report["kind"]
        );
    }
}

#[test]
fn a_census_of_20_000_classes_sorts_and_filters() {
    let mut census = REAL[1]["census"].clone();
    (census["schema"], census["kind"], census["vm"]) =
        (json!(1), json!("census"), REAL[1]["vm"].clone());
    let class = |number: u64| {
        let mut class = census["classes"][0].clone();
        // 7,919 and 20,000 share no factor, so each count from 1 to 20,000 occurs once.
        (class["name"], class["instances"]) = (
            json!(format!("app.C{number:05}")),
            json!(number * 7919 % 20_000 + 1),
        );
        class
    };
    census["classes"] = (0..20_000).map(class).collect();
    let probe = "
        const table = page.querySelector('.table');
        const first = (column) => [...table.querySelectorAll('tbody tr')].slice(0, 2).map((row) => row.cells[column].textContent);
        const visible = () => [...table.querySelectorAll('tbody tr')].filter((row) => row.offsetHeight > 0).length;
        const sort = (column) => (table.querySelectorAll('th button')[column].click(), first(column));
        const filter = (text) => {
            table.querySelector('input').value = text;
            table.querySelector('input').dispatchEvent(new Event('input'));
            return visible();
        };
        const seen = {rows: table.querySelectorAll('tbody tr').length, ages: page.querySelectorAll('svg rect').length};
        Object.assign(seen, {most: sort(1), fewest: sort(1), byName: sort(0), ten: filter(' APP.c1999'), cut: filter('c19')});
        table.querySelector('.more').click();
        return {...seen, all: visible()};";
    let Some(pages) = browse(&[census], probe) else {
        return;
    };
    let expected = json!({
        "rows": 20_000, "ages": 16, "most": ["20,000", "19,999"], "fewest": ["1", "2"],
        "byName": ["app.C00000", "app.C00001"], "ten": 10, "cut": 500, "all": 1000,
    });
    assert_eq!(pages[0], expected);
}

#[test]
fn a_flame_is_as_wide_as_its_count_and_zooms() {
    let run = real("run");
    let total: f64 = run["stacks"]
        .as_array()
        .unwrap()
        .iter()
        .map(|stack| stack["count"].as_f64().unwrap())
        .sum();
    let probe = "
        const frames = [...page.querySelectorAll('.flame button')];
        const [all, plain] = ['all', 'Hashes$Plain'].map((name) => frames.find((frame) => frame.textContent === name));
        const share = () => plain.getBoundingClientRect().width / all.getBoundingClientRect().width;
        const before = share();
        plain.click();
        return [before, share(), page.querySelectorAll('figure svg').length];";
    let Some(pages) = browse(&[run], probe) else {
        return;
    };
    let number = |index: usize| pages[0][index].as_f64().unwrap();
    assert!(
        (number(0) - 300.0 / total).abs() < 0.002 && (number(1) - 1.0).abs() < 0.002,
        "{pages:?} of {total}"
    );
    assert_eq!(pages[0][2], 2, "the two plots of hash quality");
}

#[test]
fn a_tree_of_100_000_holders_zooms_folds_and_filters() {
    let holder = |name: String, bytes: u64, children: Vec<Value>| json!({"name": name, "bytes": bytes, "children": children});
    let field = |class: u64| {
        move |field: u64| holder(format!("app.C{class:03}.f{field:03}"), 1000, Vec::new())
    };
    let top = |class: u64| {
        holder(
            format!("static app.C{class:03}.all"),
            1_000_000,
            (0..999).map(field(class)).collect(),
        )
    };
    let mut report = retained(&gallery(newest_jdk(), &[]));
    (report["holders"], report["totals"]["bytes"]) =
        ((0..100).map(top).collect(), json!(100_000_000));
    let probe = "
        const frame = page.querySelector('.holders');
        const box = (text) => [...frame.querySelectorAll('.icicle button')].find((it) => it.textContent === text);
        const share = (text) => Math.round(100 * box(text).offsetWidth / box('all').offsetWidth);
        const rows = () => [...frame.querySelectorAll('summary')].filter((it) => it.checkVisibility()).length;
        const seen = {share: share('static C007.all'), rows: rows()};
        box('static C007.all').click();
        seen.zoomed = [share('static C007.all'), box('static C008.all') === undefined];
        box('all').click();
        seen.back = share('static C007.all');
        frame.querySelector('summary').click();
        seen.unfolded = rows();
        frame.querySelector('.more').click();
        seen.more = rows();
        frame.querySelector('summary').click();
        seen.folded = rows();
        frame.querySelector('input').value = ' c042.F99';
        frame.querySelector('input').dispatchEvent(new Event('input'));
        return {...seen, filtered: [rows(), frame.querySelector('output').value], few: frame.querySelectorAll('*').length < 1000};";
    let Some(pages) = browse(&[report], probe) else {
        return;
    };
    let expected = json!({
        "share": 1, "rows": 100, "zoomed": [100, true], "back": 1, "unfolded": 200, "more": 300, "folded": 100,
        "filtered": [10, "9 of 100,000"], "few": true,
    });
    assert_eq!(pages[0], expected);
}
