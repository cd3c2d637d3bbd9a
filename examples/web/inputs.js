// The form's part for a model's inputs, and the feeds that it describes.
import { Tensor } from 'ferrule';

import { byId, element } from './dom.js';

const DIGIT_SIDE = 8;
const FULL_INK = 16;
const USUAL_PICTURE_SIDE = 224;
const MOST_ELEMENTS = 2 ** 26;
/** Of ImageNet, by channel: what most image classifiers were trained with. */
const [MEANS, DEVIATIONS] = [
  [0.485, 0.456, 0.406],
  [0.229, 0.224, 0.225],
];

const digits = [];

export async function showDigits() {
  const samples = await (await fetch('../digits/samples.txt')).text();
  for (const line of samples.trim().split('\n')) {
    const [label, ...ink] = line.split(' ').map(Number);
    const canvas = element('canvas', { width: DIGIT_SIDE, height: DIGIT_SIDE });
    const pixels = ink.flatMap((amount) => [0, 0, 0, (255 * amount) / FULL_INK]);
    canvas
      .getContext('2d')
      .putImageData(new ImageData(new Uint8ClampedArray(pixels), DIGIT_SIDE), 0, 0);
    const choice = { type: 'radio', name: 'digit', value: digits.length, ariaLabel: label };
    const radio = element('input', { ...choice, checked: digits.length === 0 });
    byId('digits').append(element('label', {}, radio, canvas));
    digits.push(ink);
  }
}

export function showFilling() {
  byId('digits').hidden = byId('filling').value !== 'digit';
  byId('picture').hidden = byId('filling').value !== 'picture';
}

export function showShapes(inputs) {
  const fields = inputs.map(({ name, type = 'not a tensor', shape = [] }) => {
    const guess = (axis) => (shape.length === 4 ? ([1, 3][axis] ?? USUAL_PICTURE_SIDE) : 1);
    const sizes = shape.map((size, axis) => (typeof size === 'number' ? size : guess(axis)));
    const declared = shape.map((size) => (size === '' ? '?' : size)).join(', ');
    const field = element('input', { value: sizes.join(', ') });
    return element('label', {}, `Shape of ${name} (${type}: ${declared})`, field);
  });
  byId('shapes').replaceChildren(...fields);
}

async function pictureOf([batch, channels, height, width, ...rest]) {
  const [file] = byId('picture').files;
  if (!file) throw new Error('Choose a picture.');
  if (batch !== 1 || channels !== 3 || !width || rest.length > 0) {
    throw new Error('A picture needs a first input of the shape 1, 3, height, width.');
  }
  const context = new OffscreenCanvas(width, height).getContext('2d');
  context.drawImage(await createImageBitmap(file), 0, 0, width, height);
  const { data } = context.getImageData(0, 0, width, height);
  return Array.from({ length: 3 * height * width }, (_, index) => {
    const [channel, pixel] = [Math.floor(index / (height * width)), index % (height * width)];
    return (data[4 * pixel + channel] / 255 - MEANS[channel]) / DEVIATIONS[channel];
  });
}

async function valuesOf(filling, type, dims) {
  const length = dims.reduce((count, size) => count * size, 1);
  if (length > MOST_ELEMENTS) throw new Error(`The shape ${dims.join(', ')} is too large.`);
  if (filling === 'picture') return pictureOf(dims);
  if (filling === 'digit') {
    if (length !== DIGIT_SIDE ** 2) throw new Error('A digit needs a first input of 8 by 8.');
    return digits[byId('form').elements.digit.value];
  }
  // Whole numbers are usually indices or masks, for which 1 is safe.
  const draw = type.startsWith('float') ? Math.random : () => (type === 'string' ? 'a' : 1);
  return Array.from({ length }, draw);
}

/** The chosen contents go to the first input, and random ones to the others. */
export async function readFeeds(inputs) {
  const fields = byId('shapes').querySelectorAll('input');
  const feeds = [];
  for (const [index, { name, type }] of inputs.entries()) {
    if (!type) throw new Error(`The input ${name} is not a tensor.`);
    const dims = fields[index].value
      .split(/[\s,]+/)
      .filter(Boolean)
      .map(Number);
    if (!dims.every((size) => Number.isInteger(size) && size >= 0)) {
      throw new Error(`The shape of ${name} must be whole numbers with commas between them.`);
    }
    const values = await valuesOf(index === 0 ? byId('filling').value : 'random', type, dims);
    const data = type === 'float16' ? Float16Array.from(values) : values;
    feeds.push([name, new Tensor(type, data, dims)]);
  }
  return Object.fromEntries(feeds);
}
