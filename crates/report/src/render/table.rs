//! Columns of plain text.

use comfy_table::{CellAlignment, presets};

use super::safe;

/// A table without borders, indented by two spaces. Every cell is made [`safe`].
///
/// A heading that starts with `>` makes its column right-aligned: `table(&[">bytes", "class"], rows)`.
pub fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = comfy_table::Table::new();
    table.load_preset(presets::NOTHING);
    table.set_header(
        headings
            .iter()
            .map(|heading| safe(heading.trim_start_matches('>'))),
    );
    for row in rows {
        table.add_row(row.iter().map(|cell| safe(cell)));
    }
    for (column, heading) in table.column_iter_mut().zip(headings) {
        column.set_padding((2, 0));
        if heading.starts_with('>') {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table
        .lines()
        .map(|line| format!("{}\n", line.trim_end()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_whatever_the_cells_hold() {
        let rows = [["名前", "7"], ["a\nb", "1,000"]].map(|row| row.map(str::to_owned).to_vec());
        assert_eq!(
            table(&["name", ">n"], rows),
            "  name      n\n  名前      7\n  a\\nb  1,000\n"
        );
    }
}
