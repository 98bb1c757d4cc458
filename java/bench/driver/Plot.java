import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** Small bar charts on one scale, three in a row, as SVG in colours that suit a light and a dark page. */
record Plot(String title, List<String> labels, List<Panel> panels) {
    private static final int WIDTH = 220;
    private static final int HEIGHT = 90;
    private static final int MARGIN = 50;

    record Panel(String name, List<Double> values) {}

    /**
     * Writes the figure, and gives the Markdown that shows it.
     *
     * @param top the top of the scale, or 0 for the highest bar
     * @param expected where to draw a dashed line, or NaN
     */
    String save(Path pages, String name, double top, double expected) throws IOException {
        double highest = panels.stream().flatMap(panel -> panel.values.stream()).reduce(0.0, Math::max);
        StringBuilder svg = new StringBuilder();
        svg.append("<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 %d %d' font-family='sans-serif' font-size='12' fill='#7d8590'>%n"
                .formatted(3 * (WIDTH + MARGIN) + 10, 30 + (panels.size() + 2) / 3 * (HEIGHT + MARGIN)));
        svg.append("<text x='%d' y='16' font-size='14' font-weight='bold'>%s</text>%n".formatted(MARGIN, title));
        for (int index = 0; index < panels.size(); index++) {
            int left = MARGIN + index % 3 * (WIDTH + MARGIN);
            svg.append("<g transform='translate(%d %d)'>".formatted(left, MARGIN + index / 3 * (HEIGHT + MARGIN)));
            draw(svg, panels.get(index), top > 0 ? top : highest, expected);
            svg.append("</g>\n");
        }
        Files.writeString(Files.createDirectories(pages.resolve("figures")).resolve(name + ".svg"), svg.append("</svg>\n"));
        return "\n![" + title + "](figures/" + name + ".svg)\n";
    }

    private void draw(StringBuilder svg, Panel panel, double top, double expected) {
        svg.append("<text y='-7'>%s</text><path d='M0 0V%dH%d' fill='none' stroke='#7d8590'/>".formatted(panel.name, HEIGHT, WIDTH));
        svg.append("<text x='-5' y='8' text-anchor='end'>%s</text>".formatted(Series.digits(top)));
        svg.append("<text x='-5' y='%d' text-anchor='end'>0</text>".formatted(HEIGHT));
        double step = (double) WIDTH / panel.values.size();
        StringBuilder bars = new StringBuilder();
        for (int index = 0; index < panel.values.size(); index++) {
            double middle = step * (index + 0.5);
            bars.append("M%.1f %dv-%.1f".formatted(middle, HEIGHT, HEIGHT * Math.min(1, panel.values.get(index) / top)));
            if (index % ((labels.size() + 3) / 4) == 0) {
                svg.append("<text x='%.1f' y='%d' text-anchor='middle'>%s</text>".formatted(middle, HEIGHT + 14, labels.get(index)));
            }
        }
        svg.append("<path d='%s' stroke='#3f87d6' stroke-width='%.1f'/>".formatted(bars, step < 2 ? step : step * 0.7));
        if (!Double.isNaN(expected)) {
            svg.append("<path d='M0 %.1fH%d' stroke='#d9822b' stroke-dasharray='4 3'/>".formatted(HEIGHT * (1 - expected / top), WIDTH));
        }
    }
}
