// Time series charts, drawn with uPlot.

import { renderCard, renderEmptyState, setChildren, createElement } from "./dom.js";
import { formatClockTime, formatDay } from "./format.js";

const FONT = "11px system-ui, sans-serif";
const darkModeQuery = matchMedia("(prefers-color-scheme: dark)");

/**
 * `activity` is the response of /admin/activity. Each of `series` is {label, color, values, isDashed}: `color` names a
 * variable in base.css, and `values` has one entry per step. `isStacked` draws bars. `maxValue` fixes the y-axis limit.
 */
export function renderChart(
  activity,
  {
    title,
    series,
    legend = series,
    formatValue,
    isStacked,
    maxValue,
    hasIntegerTicks,
    emptyText = "No turns in this period",
  },
) {
  if (!series.some(({ values }) => values.some((value) => (isStacked ? value > 0 : value != null)))) {
    return renderCard(title, null, createElement("div.plot", renderEmptyState(emptyText)));
  }
  const times = activity.steps.map((_, index) => activity.start + (index + 0.5) * activity.step_seconds);
  const plot = createElement("time-plot.plot", { role: "img", ariaLabel: `Chart of ${title}` });
  plot.spec = { times, stepSeconds: activity.step_seconds, series, formatValue, isStacked, maxValue, hasIntegerTicks };
  return renderCard(
    title,
    legend.map((entry) => createElement("span.legend-item", renderSwatch(entry), entry.label)),
    plot,
  );
}

function renderSwatch({ color, isDashed }) {
  const node = createElement(isDashed ? "i.swatch.outlined" : "i.swatch");
  node.style.color = `var(--${color})`;
  return node;
}

/** A custom element, so that the plot is destroyed whenever its page is re-rendered or removed. */
customElements.define(
  "time-plot",
  class extends HTMLElement {
    #redraw = () => this.#plot.redraw(false, true);
    #resizeObserver = new ResizeObserver(() => this.#plot.setSize(this.#size));
    #plot;

    get #size() {
      return { width: this.clientWidth, height: this.clientHeight };
    }

    connectedCallback() {
      const { times, series, isStacked } = this.spec;
      const columns = isStacked ? stackSeries(series) : series;
      this.#plot = new uPlot(
        { ...this.#size, ...buildPlotOptions(this.spec, columns) },
        [times, ...columns.map((entry) => entry.values)],
        this,
      );
      this.#resizeObserver.observe(this);
      darkModeQuery.addEventListener("change", this.#redraw);
    }

    disconnectedCallback() {
      darkModeQuery.removeEventListener("change", this.#redraw);
      this.#resizeObserver.disconnect();
      this.#plot.destroy();
    }
  },
);

/** Returns cumulative sums, largest first, so that each bar is drawn in front of the next larger one. */
function stackSeries(series) {
  let sums = [];
  const stackedSeries = series.map((entry) => {
    sums = entry.values.map((value, index) => value + (sums[index] ?? 0));
    return { ...entry, values: sums };
  });
  return stackedSeries.reverse();
}

const createColorGetter = (name) => () => getComputedStyle(document.body).getPropertyValue(`--${name}`);

function buildPlotOptions(spec, columns) {
  const { times, stepSeconds, formatValue, isStacked, maxValue, hasIntegerTicks } = spec;
  const axis = { stroke: createColorGetter("muted"), font: FONT, ticks: { show: false }, gap: 4 };
  const formatTick = (seconds) =>
    (formatClockTime(seconds * 1000) === "00:00" ? formatDay : formatClockTime)(seconds * 1000);
  return {
    padding: [8, 16, 0, 0],
    legend: { show: false },
    cursor: { y: false, points: { show: false }, drag: { x: false } },
    scales: {
      x: { range: [times[0] - stepSeconds / 2, times.at(-1) + stepSeconds / 2] },
      y: { range: (_, __, dataMax) => [0, maxValue ?? (dataMax * 1.08 || 1)] },
    },
    axes: [
      { ...axis, size: 28, gap: 7, space: 64, grid: { show: false }, values: (_, splits) => splits.map(formatTick) },
      {
        ...axis,
        size: 58,
        space: 28,
        grid: { stroke: createColorGetter("border"), width: 1 },
        values: (_, splits) => splits.map((value) => (hasIntegerTicks && value % 1 ? null : formatValue(value))),
      },
    ],
    series: [{}, ...columns.map(isStacked ? buildBarSeries : buildLineSeries)],
    plugins: [createTooltipPlugin(spec)],
  };
}

const buildBarSeries = ({ color }) => ({
  fill: createColorGetter(color),
  width: 0,
  points: { show: false },
  paths: uPlot.paths.bars({ size: [0.72, 24] }),
});

/** A value between two nulls has no line segment, so it is drawn as a point. */
function buildLineSeries({ color, isDashed, values }) {
  const isolatedIndexes = values.flatMap((value, stepIndex) =>
    value != null && values[stepIndex - 1] == null && values[stepIndex + 1] == null ? [stepIndex] : [],
  );
  const points = { show: false, filter: () => isolatedIndexes, size: 5, width: 0, fill: createColorGetter(color) };
  return { stroke: createColorGetter(color), width: 1.5, dash: isDashed ? [4, 3] : [], points };
}

function createTooltipPlugin({ times, stepSeconds, series, formatValue }) {
  const node = createElement("div.tooltip", { hidden: true });
  const setCursor = ({ cursor, over }) => {
    node.hidden = cursor.idx == null;
    if (node.hidden) return;
    const [startMs, endMs] = [-1, 1].map((side) => (times[cursor.idx] + (side * stepSeconds) / 2) * 1000);
    const lines = series.map((entry) =>
      createElement(
        "div",
        renderSwatch(entry),
        entry.label,
        createElement("b", formatValue(entry.values[cursor.idx]) ?? "–"),
      ),
    );
    setChildren(
      node,
      createElement(
        "div.muted",
        `${formatDay(startMs)} ${formatClockTime(startMs)} – ${stepSeconds < 86_400 ? "" : formatDay(endMs)} ${formatClockTime(endMs)}`,
      ),
      lines,
    );
    const isRightHalf = cursor.left > over.clientWidth / 2;
    node.style.left = `${isRightHalf ? cursor.left - node.offsetWidth - 10 : cursor.left + 10}px`;
  };
  return { hooks: { init: (plot) => plot.over.append(node), setCursor } };
}

const ACCOUNT_COLORS = ["blue", "teal", "violet", "amber", "grey"];

/** Charts the remaining quota of `accountNames`, by default all sampled accounts. */
export function renderQuotaChart(activity, accountNames = [...new Set(activity.quota.map((point) => point.account))]) {
  const series = accountNames.flatMap((name, index) => {
    const points = new Map(
      activity.quota.filter((entry) => entry.account === name).map((entry) => [entry.start, entry]),
    );
    return ["daily", "weekly"].map((period) => ({
      label: accountNames.length > 1 ? `${name} ${period}` : period,
      color: ACCOUNT_COLORS[index % ACCOUNT_COLORS.length],
      isDashed: period === "weekly",
      values: activity.steps.map(
        (_, stepIndex) =>
          points.get(activity.start + stepIndex * activity.step_seconds)?.[`${period}_remaining_percent`] ?? null,
      ),
    }));
  });
  const formatValue = (value) => (value == null ? null : `${value}%`);
  const accountLegend = accountNames.map((label, index) => ({ label, color: series[2 * index].color }));
  const legend =
    accountNames.length > 1 ? [...accountLegend, { label: "weekly", color: "grey", isDashed: true }] : series;
  return renderChart(activity, {
    title: "Remaining quota",
    series,
    legend,
    formatValue,
    maxValue: 100,
    emptyText: "No quota samples in this period",
  });
}
