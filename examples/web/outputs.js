import { byId, element } from './dom.js';

const SHOWN_SCORES = 5;
const SHOWN_VALUES = 12;

const format = (value) =>
  typeof value === 'number' && !Number.isInteger(value) ? value.toPrecision(3) : String(value);

/** The highest of a row of scores, with their indices. */
function scoresOf(data) {
  const best = [...data.entries()].sort(([, a], [, b]) => b - a).slice(0, SHOWN_SCORES);
  const max = Math.max(best[0][1], 1);
  return best.map(([index, value]) =>
    element(
      'div',
      { className: 'score' },
      element('strong', {}, index),
      element('progress', { value: value / max || 0, ariaLabel: `Score of ${index}` }),
      element('span', {}, format(value)),
    ),
  );
}

function valuesOf(data) {
  const shown = Array.from(data.slice(0, SHOWN_VALUES), format).join(', ');
  return [element('p', {}, data.length > SHOWN_VALUES ? `${shown}, …` : shown)];
}

export function showOutputs(outputs) {
  const parts = Object.entries(outputs).flatMap(([name, { type, dims, data }]) => {
    const isRowOfScores = type === 'float32' && dims.length === 2 && dims[0] === 1 && dims[1] > 1;
    const heading = element('h3', {}, `${name}: ${type}[${dims.join(', ')}]`);
    return [heading, ...(isRowOfScores ? scoresOf(data) : valuesOf(data))];
  });
  byId('outputs').replaceChildren(...parts);
}
