
// The figures, the table of ops, the details of what is picked, and the controls.

const ROW_HEIGHT = 24, ROWS_DRAWN = 30, MOST_LISTED = 12;

/** @param {string} tag @param {...(string | Node)} children @returns {HTMLElement} */
function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

/** @param {string} text @param {() => void} action */
const button = (text, action) => Object.assign(element('button', text), {onclick: action});
/** @param {Op | Buffer} item */
const linkTo = (item) => button(item.name, () => pick(item));

/** @param {number} value @param {number} bound @param {string} ifMet */
function compareWithBound(value, bound, ifMet) {
  if (value <= bound) return `; ${ifMet}`;
  const ratio = value < 1.005 * bound ? 'less than 1.01' : (value / bound).toFixed(2);
  return bound ? `, ${ratio} times the lower bound` : '';
}

function showFigures() {
  const time = compareWithBound(
      report.total_cost, report.bounds.cost,
      'under these costs, no schedule on these streams is shorter');
  // The bound on memory is for one run at a time.
  const arena = compareWithBound(
      report.arena_size, report.in_flight > 1 ? 0 : report.bounds.memory,
      'no order of these ops needs less');
  /** @type {string[][]} */
  const figures = [
    ['Target', report.target],
    ['Objective', report.objective],
    [
      'Ops',
      `${report.ops.length.toLocaleString('en')} on ${report.num_streams} stream${
          report.num_streams === 1 ? '' : 's'}`
    ],
    ['Predicted', timeText(report.total_cost) + time],
  ];
  if (more.profile)
    figures.push([`Measured on ${more.profile.device_name}`, timeText(more.profile.run.median)]);
  if (report.in_flight > 1)
    figures.push([`Interval, ${report.in_flight} in flight`, timeText(report.interval)]);
  for (const {place, size} of report.arenas ?? [])
    figures.push([`Arena, ${place}`, sizeText(size)]);
  if (!report.arenas) figures.push(['Arena', sizeText(report.arena_size) + arena]);
  const {recompute, spill, fetch} = report.added ?? {};
  if (recompute?.ops) figures.push(['Run again', `${recompute.ops}, ${timeText(recompute.cost)}`]);
  if (spill?.ops) figures.push(['Spilled', `${sizeText(spill.bytes)}, ${timeText(spill.cost)}`]);
  if (fetch?.ops) figures.push(['Fetched', `${sizeText(fetch.bytes)}, ${timeText(fetch.cost)}`]);
  document.title = byId('title').textContent = `${more.title}: ${report.entry}`;
  byId('figures').append(
      ...figures.map(([name, value]) => element('div', element('dt', name), element('dd', value))));
  const legend = [
    ['critical', 'critical path'], ['op', 'has slack'],
    ...(report.added ? [['added', 'added for the limit']] : [])
  ];
  for (const [colour, text] of legend) {
    const swatch = element('i');
    swatch.style.background = `var(--${colour})`;
    byId('legend').append(swatch, text);
  }
}

/**
 * @typedef {{title: string, value: (op: Op) => any, text?: (value: any) => string, style?:
 * string}} Column
 */
/** @type {Column[]} */
const columns = [
  {title: '#', value: (op) => op.index},
  {title: 'Op', value: (op) => op.name, style: 'words wide'},
  {title: 'Source', value: locationOf, style: 'words wide'},
  {title: 'Stream', value: (op) => op.facts.stream},
  {title: 'Stage', value: (op) => op.facts.stage},
  {title: 'Launch', value: (op) => op.facts.launch},
  {title: 'Start', value: (op) => op.start, text: timeText},
  {title: 'Predicted', value: (op) => op.facts.cost, text: timeText},
  {title: 'Slack', value: (op) => op.slack, text: timeText},
];
if (more.profile)
  columns.splice(7, 0, {
    title: 'Measured',
    value: (op) => op.measured ?? -1,
    text: (time) => time < 0 ? '' : timeText(time)
  });
if (report.added)
  columns.push({
    title: 'Added',
    value: (op) => op.facts.added?.replace('recompute', 'again') ?? '',
    style: 'words'
  });

const table = {
  column: columns[0],
  direction: 1,
  ops: view.block.ops
};

function sortTable() {
  const wanted = byId('filter').value.toLowerCase(), {column, direction} = table;
  const {compare} = new Intl.Collator('en', {numeric: true});
  const order = (/** @type {any} */ a, /** @type {any} */ b) =>
      typeof a === 'string' ? compare(a, b) : a - b;
  table.ops =
      view.block.ops.filter((op) => `${op.name} ${locationOf(op)}`.toLowerCase().includes(wanted))
          .sort((a, b) => direction * order(column.value(a), column.value(b)));
  byId('count').textContent = `${table.ops.length.toLocaleString('en')} shown`;
  byId('heads').replaceChildren(...columns.map((own) => {
    const arrow = own !== column ? '' : direction > 0 ? ' ▴' : ' ▾';
    const head =
        element('th', button(own.title + arrow, () => {
                  Object.assign(table, {column: own, direction: own === column ? -direction : 1});
                  byId('table').scrollTop = 0;
                  sortTable();
                }));
    head.className = own.style ?? '';
    return head;
  }));
  drawRows();
}

// Only the rows in sight exist; two empty ones stand for the rest.
function drawRows() {
  const first = Math.max(
      0,
      Math.min(
          Math.floor(byId('table').scrollTop / ROW_HEIGHT) - 5, table.ops.length - ROWS_DRAWN));
  const shown = table.ops.slice(first, first + ROWS_DRAWN);
  const space = (/** @type {number} */ count) => {
    const row = element('tr');
    row.style.height = `${count * ROW_HEIGHT}px`;
    return row;
  };
  const rows = shown.map((op) => {
    const row = element(
        'tr',
        ...columns.map(
            ({value, text = String, style = ''}) =>
                Object.assign(element('td', text(value(op))), {className: style})));
    row.className = op === view.picked ? 'picked' : view.related.has(op) ? 'related' : '';
    row.onclick = () => pick(op);
    return row;
  });
  byId('rows').replaceChildren(
      space(first), ...rows, space(table.ops.length - first - shown.length));
}

/**
 * @template T @param {string} title @param {T[]} items @param {(item: T) => (string | Node)[]}
 *     describe
 */
function section(title, items, describe) {
  if (items.length === 0) return [];
  const rest =
      items.length > MOST_LISTED ? [element('p', `and ${items.length - MOST_LISTED} more`)] : [];
  return [
    element('h4', title),
    ...items.slice(0, MOST_LISTED).map((item) => element('p', ...describe(item))), ...rest
  ];
}

/** @param {Op} op */
function sourceOf(op) {
  const line = sourceLines.get(op.facts.file)?.get(op.facts.line);
  return [
    element('p', locationOf(op)),
    line === undefined ?
        Object.assign(
            element('p', 'The file was not found; -I names its folder.'), {className: 'hint'}) :
        element('pre', line.trim())
  ];
}

// In the order of `enum link_kind`.
/** @param {Link} link */
function reasonFor({kind, theirs, ours}) {
  const [a, b] = [theirs, ours].map((buffer) => buffer ? linkTo(buffer) : 'others');
  return [
    ['reads its ', a],
    ['overwrites its ', a],
    ['overwrites ', a, ', which it reads'],
    ['effects keep their order'],
    ours ? [b, ' takes the bytes of ', a] : ['takes bytes that were in use'],
    ['an earlier segment'],
    ['another op of its launch needs it'],
    ['before it on its stream'],
  ][kind];
}

/** @param {Buffer} buffer */
const briefly = (buffer) => [linkTo(buffer), `, ${sizeText(buffer.facts.size)}`];

/** @param {Op} op */
function describeOp(op) {
  const {facts} = op;
  /** @type {Record<string, string>} */
  const additions = {
    recompute: 'It runs again',
    spill: 'It moves data to the host',
    fetch: 'It brings data from the host'
  };
  const lines = [
    `Stream ${facts.stream}${facts.place ? ` (${facts.place})` : ''}, stage ${facts.stage}`,
    `From ${timeText(op.start)}, for ${timeText(op.end - op.start)}`,
    `Alone: ${timeText(facts.alone)} predicted${
        op.measured === undefined ? '' : `, ${timeText(op.measured)} measured`}`,
    op.slack ? `It could end ${timeText(op.slack)} later` : 'On the critical path',
    facts.added && `${additions[facts.added]}, to meet the limit`,
    facts.host_driven && `Driven by the host: ${facts.host_driven}`,
  ];
  return [
    ...sourceOf(op),
    ...lines.filter(Boolean).map((line) => element('p', line)),
    ...section(
        'Blocks', op.bodies, (body) => [button(`Open ${body.label}`, () => openBlock(body))]),
    ...section(
        'Follows', [...op.links].sort((a, b) => b.from.end - a.from.end),
        (link) => [linkTo(link.from), ': ', ...reasonFor(link)]),
    ...section(
        'Launched with', op.launch.filter((other) => other !== op), (other) => [linkTo(other)]),
    ...section('Reads', op.reads, briefly),
    ...section('Writes', op.writes, briefly),
    ...section(
        'Fused from', facts.fused ?? [],
        (/** @type {any} */ part) => [`${part.name} (${part.file}:${part.line})`]),
  ];
}

/** @param {Buffer} buffer */
function describeBuffer(buffer) {
  const {facts, users} = buffer, isOwn = view.block.temporaries.includes(buffer);
  const distance = (/** @type {Buffer} */ other) =>
      Math.max(other.start - buffer.end, buffer.start - other.end);
  const sharers = isOwn ? view.block.temporaries.filter((other) => shareBytes(buffer, other)) : [];
  const lines = [
    `${facts.kind} ${facts.type}[${facts.shape.join(', ')}], ${sizeText(facts.size)}${
        facts.place ? `, in ${facts.place}` : ''}`,
    facts.offset === undefined ? 'It lasts from run to run' :
                                 `At offset ${facts.offset.toLocaleString('en')}`,
    isOwn ? `Live from ${timeText(buffer.start)} to ${timeText(buffer.end)}` : '',
  ];
  return [
    ...(users.length ? sourceOf(users[0]) : []),
    ...lines.map((line) => element('p', line)),
    ...section(
        'Written by', users.filter((op) => op.writes.includes(buffer)),
        (op) => [linkTo(op), op.facts.added ? ', to meet the limit' : '']),
    ...section('Read by', users.filter((op) => op.reads.includes(buffer)), (op) => [linkTo(op)]),
    ...section(
        'Shares bytes with', sharers.sort((a, b) => distance(a) - distance(b)),
        (other) => [linkTo(other), other.start < buffer.start ? ', before it' : ', after it']),
  ];
}

function showDetails() {
  const {picked} = view;
  const longest = picked ? [] :
                           view.block.ops.filter((op) => op.slack === 0)
                               .sort((a, b) => b.end - b.start - (a.end - a.start));
  byId('details').replaceChildren(...(
      picked ?
          [
            element('h3', picked.name),
            ...(picked.isOp ? describeOp(picked) : describeBuffer(picked))
          ] :
          [
            element(
                'p', 'Pick an op or a buffer to see its source line, and why it is where it is.'),
            ...section(
                'Longest on the critical path', longest,
                (op) => [linkTo(op), `, ${timeText(op.end - op.start)}`])
          ]));
}

/** @param {Op | Buffer | undefined} item */
function pick(item) {
  view.picked = item;
  view.related = new Set(
      !item         ? [] :
          item.isOp ? [...item.reads, ...item.writes] :
                      /** @type {(Op | Buffer)[]} */ (item.users));
  if (item && !item.isOp && view.block.temporaries.includes(item))
    byId('place').value = view.place = item.facts.place;
  const op = item?.isOp ? item : item?.users[0], scroller = byId('table'),
        span = view.to - view.from;
  const top = op ? table.ops.indexOf(op) * ROW_HEIGHT : -1;
  if (top >= 0 &&
      (top < scroller.scrollTop ||
       top > scroller.scrollTop + scroller.clientHeight - 2 * ROW_HEIGHT))
    scroller.scrollTop = top - 4 * ROW_HEIGHT;
  const isAway = item && item.end > 0 && (item.end < view.from || item.start > view.to);
  showTimes(isAway ? item.start - span / 3 : view.from, span);
  showDetails();
  drawRows();
}

/** @param {Block} block */
function openBlock(block) {
  byId('block').selectedIndex = blocks.indexOf(view.block = block);
  byId('times-choice').hidden = !more.profile || block !== blocks[0];
  computeTimes(block, byId('times').value === 'measured');
  Object.assign(view, {from: 0, to: block.length || 1});
  sortTable();
  pick(undefined);
}

function listenToControls() {
  const middle = () =>
      view.picked?.end ? (view.picked.start + view.picked.end) / 2 : (view.from + view.to) / 2;
  byId('block').append(...blocks.map((block) => element('option', block.label)));
  byId('place').append(
      ...(report.arenas ?? []).map((/** @type {any} */ arena) => element('option', arena.place)));
  byId('block-choice').hidden = blocks.length === 1;
  byId('place-choice').hidden = !report.arenas;
  byId('times').value = more.profile ? 'measured' : 'predicted';
  byId('block').onchange = byId('times').onchange = () =>
      openBlock(blocks[byId('block').selectedIndex]);
  byId('place').onchange = () => {
    view.place = byId('place').value;
    drawCharts();
  };
  byId('zoom-in').onclick = () => zoom(0.5, middle());
  byId('zoom-out').onclick = () => zoom(2, middle());
  byId('zoom-all').onclick = () => showTimes(0, Infinity);
  byId('filter').oninput = sortTable;
  byId('table').onscroll = drawRows;
  byId('table').onkeydown = (/** @type {KeyboardEvent} */ event) => {
    const step = {ArrowDown: 1, ArrowUp: -1}[event.key];
    if (!step) return;
    event.preventDefault();
    pick(table.ops[table.ops.findIndex((op) => op === view.picked) + step] ?? view.picked);
  };
  document.onkeydown = (event) => event.key === 'Escape' ? pick(undefined) : undefined;
  window.onresize = matchMedia('(prefers-color-scheme: dark)').onchange = drawCharts;
  for (const id of ['timeline', 'arena', 'memory']) listenTo(byId(id));
}

showFigures();
listenToControls();
openBlock(view.block);
