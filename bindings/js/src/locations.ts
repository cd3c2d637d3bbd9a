/** The option preferredOutputLocation. */
import type { Port } from './engine.js';

const LOCATIONS: readonly unknown[] = ['cpu', 'cpu-pinned', 'texture', 'gpu-buffer', 'ml-tensor'];

/** The outputs for which it asks for 'gpu-buffer'. As in ONNX Runtime, other names are ignored. */
export function outputsWantedOnGpu(preference: unknown, outputs: readonly Port[]): Port[] {
  const locations = new Map(typeof preference === 'object' ? Object.entries(preference ?? {}) : []);
  return outputs.filter(({ name }) => {
    const location: unknown = typeof preference === 'object' ? locations.get(name) : preference;
    if (location !== undefined && !LOCATIONS.includes(location)) {
      throw new TypeError("option 'preferredOutputLocation' takes 'cpu' or 'gpu-buffer'");
    }
    return location === 'gpu-buffer';
  });
}
