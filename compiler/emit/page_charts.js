
// Three canvases over one axis of time.

const MARGIN = {
  left: 78,
  right: 10,
  top: 6,
  axis: 20
};

/**
 * @typedef {{x: number, y: number, width: number, height: number, item: Op | Buffer}} Box
 * @typedef {{pen: CanvasRenderingContext2D, width: number, bottom: number, boxes: Box[],
 *   x: (time: number) => number}} Chart
 */

/** @type {Map<HTMLCanvasElement, Box[]>} */
const drawnBoxes = new Map();
/** @type {Record<string, string>} */
const colours = {};

/** @param {string} id @param {number} height @returns {Chart} */
function beginChart(id, height) {
  const canvas = byId(id), width = canvas.clientWidth, scale = window.devicePixelRatio;
  canvas.style.height = `${height}px`;
  canvas.width = width * scale;
  canvas.height = height * scale;
  const pen = canvas.getContext('2d');
  pen.scale(scale, scale);
  pen.font = '11px system-ui, sans-serif';
  pen.textBaseline = 'middle';
  const span = view.to - view.from, room = width - MARGIN.left - MARGIN.right;
  /** @type {Chart} */
  const chart = {
    pen,
    width,
    bottom: height - MARGIN.axis,
    boxes: [],
    x: (time) => MARGIN.left + (time - view.from) / span * room
  };
  drawnBoxes.set(canvas, chart.boxes);
  drawTimeAxis(chart);
  return chart;
}

/** @param {Chart} chart */
function drawTimeAxis({pen, width, bottom, x}) {
  const rough = (view.to - view.from) * 110 / width, power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const [unit, name] = view.to >= 1e6 ? [1e6, 's'] : view.to >= 1e3 ? [1e3, 'ms'] : [1, 'us'];
  pen.textAlign = 'center';
  for (let i = Math.ceil(view.from / step); i * step <= view.to; i++) {
    pen.fillStyle = colours.rule;
    pen.fillRect(Math.round(x(i * step)), 0, 1, bottom + 3);
    pen.fillStyle = colours.faint;
    pen.fillText(
        `${Number((i * step / unit).toPrecision(10))} ${name}`, Math.min(x(i * step), width - 24),
        bottom + 11);
  }
}

/** @param {Chart} chart @param {string} text @param {number} y */
function labelRow({pen}, text, y) {
  pen.fillStyle = colours.faint;
  pen.textAlign = 'right';
  pen.fillText(text, MARGIN.left - 6, y, MARGIN.left - 8);
}

/** @param {Op | Buffer} item */
function colourOf(item) {
  if (item === view.picked) return colours.picked;
  if (view.related.has(item)) return colours.related;
  if (!item.isOp) return item.users[0].facts.added ? colours.added : colours.buffer;
  return item.facts.added ? colours.added : item.slack === 0 ? colours.critical : colours.op;
}

/**
 * What is picked is drawn last and at least three pixels large, so that it shows among thousands.
 * @template {Op | Buffer} Item
 * @param {Chart} chart @param {Item[]} items @param {(item: Item) => number[]} rows
 */
function drawBoxes({pen, width, boxes, x}, items, rows) {
  const rank = (/** @type {Item} */ item) => item === view.picked ? 3 :
      view.related.has(item)                                      ? 2 :
      item.isOp && item.slack === 0                               ? 1 :
                                                                    0;
  const visible = items.filter((item) => item.end >= view.from && item.start <= view.to);
  pen.textAlign = 'left';
  for (const item of visible.sort((a, b) => rank(a) - rank(b))) {
    const least = rank(item) > 1 ? 3 : 1, [y, full] = rows(item);
    const left = Math.max(x(item.start), MARGIN.left),
          wide = Math.min(x(item.end), width - MARGIN.right) - left;
    const box = {
      x: left,
      y,
      width: Math.max(wide - (wide > 4 ? 1 : 0), least),
      height: Math.max(full - (full > 4 ? 1 : 0), least),
      item
    };
    boxes.push(box);
    pen.fillStyle = colourOf(item);
    pen.fillRect(box.x, box.y, box.width, box.height);
    if (item.isOp && item.facts.added && item.slack === 0) {
      pen.fillStyle = colours.critical;
      pen.fillRect(box.x, box.y + box.height - 3, box.width, 3);
    }
    const fitting = Math.floor((box.width - 6) / 6.2);
    if (fitting < Math.min(item.name.length, 4) || box.height < 11) continue;
    pen.fillStyle = item === view.picked ? '#fff' : '#1c2330';
    const text = item.name.length > fitting ? `${item.name.slice(0, fitting - 1)}…` : item.name;
    pen.fillText(text, box.x + 3, box.y + box.height / 2 + 1, box.width - 5);
  }
}

function drawTimeline() {
  // The ops of a merged launch lie above one another in their stream's row.
  const {streams, ops} = view.block;
  const widest = ops.reduce((most, op) => Math.max(most, op.launch.length), 1);
  const height = Math.max(6, Math.min(Math.max(24, 12 * widest), Math.floor(280 / streams.length)));
  const chart =
      beginChart('timeline', MARGIN.top + Math.max(streams.length, 1) * height + MARGIN.axis);
  const tops = new Map(streams.map((stream, i) => [stream, MARGIN.top + i * height]));
  streams.forEach((stream, i) => {
    if (i % Math.ceil(12 / height) === 0)
      labelRow(chart, `stream ${stream}`, MARGIN.top + (i + 0.5) * height);
  });
  drawBoxes(chart, ops, (op) => {
    const part = height / op.launch.length;
    return [(tops.get(op.facts.stream) ?? 0) + op.launch.indexOf(op) * part, part];
  });
}

/**
 * @param {Chart} chart @param {number} most @param {number} parts @returns {(bytes: number) =>
 *     number}
 */
function drawByteAxis(chart, most, parts) {
  const y = (/** @type {number} */ bytes) =>
      chart.bottom - bytes / (most || 1) * (chart.bottom - MARGIN.top - 2);
  for (let i = 0; i <= (most ? parts : 0); i++)
    labelRow(chart, sizeText(most * i / parts), y(most * i / parts) - (i ? 0 : 4));
  return y;
}

/** @param {Buffer[]} buffers */
const highestByte = (buffers) =>
    buffers.reduce((end, {facts}) => Math.max(end, facts.offset + facts.size), 0);

function drawArena() {
  const chart = beginChart('arena', 230), buffers = shownTemporaries();
  const y = drawByteAxis(chart, highestByte(buffers), 4);
  drawBoxes(chart, buffers, ({facts}) => [y(facts.offset + facts.size), y(0) - y(facts.size)]);
}

/**
 * A buffer that is written over another in place counts once.
 * @param {Buffer[]} buffers @returns {number[][]} times and live bytes
 */
function liveBytes(buffers) {
  const own = new Set(buffers);
  const changes = buffers.flatMap((b) => {
    const source = b.users[0].reads.find((other) => own.has(other) && shareBytes(b, other));
    return [[source ? Math.min(source.end, b.end) : b.start, b.facts.size], [b.end, -b.facts.size]];
  });
  let live = 0;
  return changes.sort((a, b) => a[0] - b[0] || a[1] - b[1]).map(([
                                                                  time, change
                                                                ]) => [time, live += change]);
}

function drawMemory() {
  const chart = beginChart('memory', 100), {pen, x, width, bottom} = chart,
        buffers = shownTemporaries();
  const y = drawByteAxis(chart, highestByte(buffers), 2);
  const within = (/** @type {number} */ time) =>
      Math.min(Math.max(x(time), MARGIN.left), width - MARGIN.right);
  let level = 0;
  pen.beginPath();
  for (const [time, live] of liveBytes(buffers)) {
    pen.lineTo(within(time), y(level));
    pen.lineTo(within(time), y(level = Math.max(live, 0)));
  }
  pen.fillStyle = colours.buffer;
  pen.fill();
  const {picked} = view;
  if (!picked || picked.end < view.from || picked.start > view.to) return;
  pen.globalAlpha = 0.4;
  pen.fillStyle = colours.picked;
  pen.fillRect(
      within(picked.start), 0, Math.max(within(picked.end) - within(picked.start), 2), bottom);
}

function drawCharts() {
  const style = getComputedStyle(document.body);
  for (const name of ['rule', 'faint', 'op', 'critical', 'added', 'buffer', 'picked', 'related'])
    colours[name] = style.getPropertyValue(`--${name}`);
  drawTimeline();
  drawArena();
  drawMemory();
}

/** @param {number} from @param {number} span */
function showTimes(from, span) {
  const whole = view.block.length || 1;
  span = Math.min(Math.max(span, whole / 1e7), whole);
  view.from = Math.min(Math.max(from, 0), whole - span);
  view.to = view.from + span;
  drawCharts();
}

/** @param {number} factor @param {number} time that stays where it is */
const zoom = (factor, time) =>
    showTimes(time - (time - view.from) * factor, (view.to - view.from) * factor);

/** @param {HTMLCanvasElement} canvas @param {MouseEvent} event */
function itemAt(canvas, {offsetX: x, offsetY: y}) {
  const boxes = [...drawnBoxes.get(canvas) ?? []].reverse();
  const within = (/** @type {number} */ reach) => boxes.find(
      (box) => x >= box.x - reach && x <= box.x + box.width + reach && y >= box.y - reach &&
          y <= box.y + box.height + reach);
  return (within(0) ?? within(3))?.item;
}

/** @param {Op | Buffer | undefined} item @param {MouseEvent} event */
function showTip(item, event) {
  const tip = byId('tip');
  tip.hidden = !item;
  if (!item) return;
  tip.textContent =
      `${item.name}, ${item.isOp ? timeText(item.end - item.start) : sizeText(item.facts.size)}`;
  tip.style.left = `${event.clientX + 12}px`;
  tip.style.top = `${event.clientY + 14}px`;
}

/** @param {HTMLCanvasElement} canvas */
function listenTo(canvas) {
  const perPixel = () => (view.to - view.from) / (canvas.clientWidth - MARGIN.left - MARGIN.right);
  /** @type {{x: number, from: number, hasMoved: boolean} | undefined} */
  let drag;
  canvas.onpointerdown = (event) => {
    drag = {x: event.clientX, from: view.from, hasMoved: false};
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    showTip(drag ? undefined : itemAt(canvas, event), event);
    if (drag && (drag.hasMoved ||= Math.abs(event.clientX - drag.x) > 3))
      showTimes(drag.from - (event.clientX - drag.x) * perPixel(), view.to - view.from);
  };
  canvas.onpointerup = (event) => {
    if (drag && !drag.hasMoved) pick(itemAt(canvas, event));
    drag = undefined;
  };
  canvas.onpointerleave = canvas.onpointercancel = (event) => showTip(drag = undefined, event);
  canvas.addEventListener('wheel', (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoom(event.deltaY > 0 ? 1.4 : 1 / 1.4, view.from + (event.offsetX - MARGIN.left) * perPixel());
  }, {passive: false});
}
