// What the page knows: the report, arranged for drawing, and what is picked. Names and paths are
// the user's, so they only ever become text nodes and canvas text.
'use strict';

/** @param {string} id */
const byId = (id) => /** @type {any} */ (document.getElementById(id));
const report = JSON.parse(byId('report').textContent);
const more = JSON.parse(byId('more').textContent);
/** @type {Map<string, Map<number, string>>} */
const sourceLines =
    new Map(more.lines.map((/** @type {any[]} */ file) => [file[0], new Map(file[1])]));

/**
 * @typedef {{from: Op, kind: number, theirs?: Buffer, ours?: Buffer}} Link
 * @typedef {{isOp: true, index: number, facts: any, name: string, start: number, end: number,
 *   slack: number, measured?: number, links: Link[], reads: Buffer[], writes: Buffer[],
 *   bodies: Block[], launch: Op[]}} Op
 * @typedef {{isOp: false, facts: any, name: string, start: number, end: number,
 *   users: Op[]}} Buffer
 * @typedef {{label: string, ops: Op[], order: Op[], temporaries: Buffer[], streams: number[],
 *   lead: number, length: number}} Block
 */

/** @type {Block[]} */
const blocks = [];

/** @param {Op} op */
const locationOf = (op) => `${op.facts.file}:${op.facts.line}`;

/** @param {string} label @param {any} facts @param {any} extra @returns {Block} */
function readBlock(label, facts, extra) {
  /** @type {Map<number, Buffer>} */
  const buffers = new Map();
  /** @param {number} i */
  const buffer = (i) => {
    const own = report.buffers[i];
    const made =
        buffers.get(i) ?? {isOp: false, facts: own, name: own.name, start: 0, end: 0, users: []};
    buffers.set(i, made);
    return made;
  };
  /** @type {Op[]} */
  const ops =
      facts.ops.map((/** @type {any} */ op, /** @type {number} */ index) => ({
                      isOp: true,
                      index,
                      facts: op,
                      name: op.name,
                      bodies: [],
                      reads: op.reads.map(buffer),
                      writes: op.writes.map(buffer),
                      measured: facts === report ? more.profile?.ops[index].median : undefined,
                    }));
  const order = facts.execution_order.map((/** @type {number} */ i) => ops[i]);
  const streams = [...new Set(ops.map((op) => op.facts.stream))].sort((a, b) => a - b);
  /** @type {Block} */
  const block =
      {label, ops, order, streams, temporaries: [], lead: order[0]?.facts.start ?? 0, length: 0};
  blocks.push(block);
  /** @type {Op[][]} */
  const launches = [];
  for (const op of order) (op.launch = launches[op.facts.launch] ??= []).push(op);
  let bodies = 0;
  for (const op of ops) {
    op.links = extra.links[op.index].map(
        (/** @type {number[]} */[from, kind, theirs, ours]) => ours < 0 ?
            {from: ops[from], kind} :
            {from: ops[from], kind, theirs: buffer(theirs), ours: buffer(ours)});
    for (const used of new Set([...op.reads, ...op.writes])) used.users.push(op);
    for (const side of ['body', 'otherwise'].filter((side) => op.facts[side])) {
      const name = `${side === 'body' ? op.name : 'else'} (${locationOf(op)})`;
      op.bodies.push(readBlock(name, op.facts[side], extra.bodies[bodies++]));
    }
  }
  block.temporaries = extra.temporaries.map(buffer).filter(
      (/** @type {Buffer} */ b) => b.users.length && b.facts.size);
  return block;
}

/**
 * A profile times each op alone, so measured times are laid out by the plan's own waits.
 * @param {Block} block @param {boolean} isMeasured
 */
function computeTimes(block, isMeasured) {
  block.length = 0;
  for (const op of block.order) {
    const [first] = op.launch;
    op.start = op.links.reduce((latest, link) => Math.max(latest, link.from.end), block.lead);
    const lengths = op === first ?
        op.launch.map((own) => isMeasured ? own.measured ?? own.facts.cost : own.facts.cost) :
        [];
    op.end = op === first ? op.start + Math.max(...lengths) : first.end;
    block.length = Math.max(block.length, op.end);
  }
  for (const op of block.ops) op.slack = block.length - op.end;
  for (const op of [...block.order].reverse()) {
    if (op.slack < 1e-9 * block.length) op.slack = 0;
    for (const {from} of op === op.launch[0] ? op.links : [])
      for (const other of from.launch)
        other.slack = Math.min(other.slack, op.start + op.slack - from.end);
  }
  for (const b of block.temporaries) {
    b.start = b.users.reduce((first, op) => Math.min(first, op.start), Infinity);
    b.end = b.users.reduce((last, op) => Math.max(last, op.end), 0);
  }
}

/** @param {Buffer} a @param {Buffer} b */
const shareBytes = (a, b) => a !== b && a.facts.place === b.facts.place &&
    Math.max(a.facts.offset, b.facts.offset) <
        Math.min(a.facts.offset + a.facts.size, b.facts.offset + b.facts.size);

const view = {
  block: readBlock(report.entry, report, more.block),
  /** @type {string | undefined} */
  place: report.arenas?.[0].place,
  from: 0,
  to: 1,
  /** @type {Op | Buffer | undefined} */
  picked: undefined,
  /** @type {Set<Op | Buffer>} */
  related: new Set(),
};

const shownTemporaries = () => view.block.temporaries.filter((b) => b.facts.place === view.place);

/** @param {number} value @param {number} step @param {string[]} units */
function withUnit(value, step, units) {
  let i = 0;
  for (; i + 1 < units.length && value >= step; i++) value /= step;
  return `${value >= 100 ? Math.round(value) : Number(value.toPrecision(3))} ${units[i]}`;
}

/** @param {number} microseconds */
const timeText = (microseconds) =>
    microseconds ? withUnit(1000 * microseconds, 1000, ['ns', 'us', 'ms', 's']) : '0';
/** @param {number} bytes */
const sizeText = (bytes) => withUnit(bytes, 1024, ['B', 'KiB', 'MiB', 'GiB', 'TiB']);
