"use strict";
function make(tag, parent, name, text) {
 const element = parent.appendChild(document.createElement(tag));
 element.className = name || '';
 element.textContent = text || '';
 return element;
}
function read(box) {
 const names = JSON.parse(box.dataset.names);
 const nodes = [{name: 'all', weights: JSON.parse(box.dataset.totals), depth: 0, children: []}];
 for (const [place, name, ...weights] of JSON.parse(box.dataset.nodes)) {
  const parent = nodes[place], [text, source] = names[name];
  nodes.push({name: text, source, weights, parent, depth: parent.depth + 1, children: []});
  parent.children.push(nodes[nodes.length - 1]);
 }
 for (const node of nodes.slice(1))
  node.children.sort((a, b) => a.name < b.name ? -1 : a.name > b.name);
 return nodes;
}
function kind(node) {
 if (node.name == '[blocked]') return 'blocked';
 return node.depth < 3 || /^\[[a-z ]+\]$/.test(node.name) ? 'marker' : 'call';
}
function hue(node) {
 let hash = 0;
 for (const c of (node.source || node.name.split('+')[0]).split(', ').pop())
  hash = (hash * 31 + c.codePointAt(0)) % 997;
 return 8 + hash % 48;
}
const growth = node => node.weights[0] - node.weights[1];
const ownGrowth = node => node.children.reduce((rest, child) => rest - growth(child), growth(node));
const change = node => Math.max(Math.abs(growth(node)) / 3,
 growth(node) * ownGrowth(node) > 0 ? Math.min(Math.abs(ownGrowth(node)), Math.abs(growth(node))) : 0);
const figure = value => Math.abs(value) < 10 ? +value.toFixed(2) : +value.toFixed(1);
function describe(node, unit, differential, all) {
 const [now, old] = node.weights, name = node.name + (node.source ? ` (${node.source})` : '');
 if (differential)
  return `${name}: ${now > old ? '+' : ''}${figure(now - old)} ${unit}, ` +
   `from ${figure(old)} to ${figure(now)}`;
 return `${name}: ${figure(now)} ${unit}, ${figure(100 * now / all)}% of all`;
}
function flame(box) {
 const nodes = read(box), root = nodes[0], differential = box.matches('.differential');
 const unit = box.dataset.unit == 'ms' ? 'sampled ms' : 'samples';
 const peak = nodes.reduce((max, node) => Math.max(max, change(node)), root.weights[0] / 20);
 const say = node => describe(node, unit, differential, root.weights[0]);
 const hint = (differential ? 'Red grew and blue shrank, palely where a callee did. ' : 'Blue is blocked time. ') +
  'Callers are above; width is ' + unit + ', and not order. Click to zoom.';
 let focus = root, side = 0;
 box.textContent = '';
 const bar = make('div', box, 'tools'), parts = make('select', bar);
 const choices = [root, ...root.children], search = make('input', bar);
 for (const node of choices) make('option', parts, '', node.name);
 const reset = make('button', bar, '', 'Reset zoom');
 if (differential) {
  const swap = make('button', bar, '', 'Widths: new');
  swap.onclick = () => {
   side = 1 - side;
   swap.textContent = side ? 'Widths: old' : 'Widths: new';
   zoom(focus.weights[side] ? focus : root);
  };
 }
 const found = make('span', bar, 'found'), graph = make('div', make('div', box, 'window'), 'graph');
 const status = make('p', box, 'status', hint);
 Object.assign(search, {type: 'search', placeholder: 'Search', ariaLabel: 'Search functions'});
 parts.ariaLabel = 'Part';
 const matches = node => search.value && node.depth > 2 &&
  (node.name + ' ' + (node.source || '')).toLowerCase().includes(search.value.toLowerCase());
 function put(node, left, width) {
  const cell = make('b', graph, kind(node), width > .012 ? node.name : '');
  cell.classList.toggle('match', !!matches(node));
  cell.classList.toggle('shrank', growth(node) < 0);
  cell.style.cssText = `left:${100 * left}%;width:${100 * width}%;top:${19 * node.depth}px;` +
   `--hue:${hue(node)};--change:${65 * change(node) / peak}%`;
  cell.title = say(node);
  cell.onmouseenter = () => status.textContent = cell.title;
  cell.onclick = () => zoom(node);
 }
 function zoom(target) {
  const whole = target.weights[side], unvisited = [[target, 0, false]];
  let depth = target.depth, legible = depth, matched = 0;
  focus = target;
  graph.textContent = '';
  for (let node = focus; node.parent; node = node.parent) {
   put(node.parent, 0, 1);
   if (node.depth == 1) parts.selectedIndex = choices.indexOf(node);
  }
  if (focus == root) parts.selectedIndex = 0;
  while (unvisited.length && whole) {
   let [node, left, counted] = unvisited.pop();
   const width = node.weights[side] / whole, match = matches(node);
   if (match && !counted) matched += node.weights[side];
   if (width > .0008) {
    put(node, left, width);
    depth = Math.max(depth, node.depth);
   }
   if (width > .02) legible = Math.max(legible, node.depth);
   for (const child of node.children) {
    unvisited.push([child, left, counted || match]);
    left += child.weights[side] / whole;
   }
  }
  graph.style.height = 19 * (depth + 1) + 'px';
  graph.parentNode.style.maxHeight = 19 * Math.min(legible + 3.5, 32.5) + 'px';
  graph.classList.toggle('searched', !!search.value);
  found.textContent = search.value && whole ?
   `${figure(matched)} ${unit} match, ${figure(100 * matched / whole)}% of the view` : '';
  reset.disabled = focus == root;
  status.textContent = focus == root ? hint : say(focus);
 }
 parts.onchange = () => zoom(choices[parts.selectedIndex]);
 search.oninput = () => zoom(focus);
 reset.onclick = () => zoom(root);
 zoom(root);
}
document.querySelectorAll('.flame').forEach(flame);
