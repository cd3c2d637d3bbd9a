/** Which of the three modules suits the host. */
import type { Env } from 'onnxruntime-common';

export type Variant = 'scalar' | 'simd128' | 'relaxed';

/** The build says whether it had the toolchain for the modules. */
declare const FERRULE_HAS_WASM: boolean;

/** Bundlers find a package's files by exactly this form of expression, and skip a dead branch. */
export function installedUrl(variant: Variant): URL {
  if (FERRULE_HAS_WASM) {
    if (variant === 'relaxed') return new URL('./ferrule-relaxed.wasm', import.meta.url);
    if (variant === 'simd128') return new URL('./ferrule-simd128.wasm', import.meta.url);
    return new URL('./ferrule-scalar.wasm', import.meta.url);
  }
  throw new Error(
    'this copy of Ferrule has no WebAssembly, because it was built without clang 19 and ' +
      'wasi-libc; install them and then Ferrule again, or install a tarball from `npm pack`',
  );
}

const HEADER = [0, 0x61, 0x73, 0x6d, 1, 0, 0, 0];
const F32 = 0x7d;
const splatOf = (parameter: number): number[] => [0x20, parameter, 0xfd, 0x13];
const RELAXED_MADD = [0xfd, 0x85, 0x02];
const FIRST_LANE = [0xfd, 0x1f, 0];

/** A module that exports `f`, from two floats to one. */
function moduleOf(instructions: number[]): Uint8Array<ArrayBuffer> {
  const sized = (bytes: number[]): number[] => [bytes.length, ...bytes];
  return new Uint8Array([
    ...HEADER,
    ...[1, ...sized([1, 0x60, 2, F32, F32, 1, F32])],
    ...[3, ...sized([1, 0])],
    ...[7, ...sized([1, 1, 0x66, 0, 0])],
    ...[10, ...sized([1, ...sized([0, ...instructions, 0x0b])])],
  ]);
}

function hasSimd(): boolean {
  return WebAssembly.validate(moduleOf([...splatOf(0), ...FIRST_LANE]));
}

/** A host may round the product of a relaxed multiply-add, which the kernels do not allow for. */
function hasFusedMultiplyAdd(): boolean {
  const bytes = moduleOf([...[0, 0, 1].flatMap(splatOf), ...RELAXED_MADD, ...FIRST_LANE]);
  if (!WebAssembly.validate(bytes)) return false;
  const { exports } = new WebAssembly.Instance(new WebAssembly.Module(bytes));
  const squarePlus = exports.f as (x: number, y: number) => number;
  return squarePlus(1 + 2 ** -13, -(1 + 2 ** -12)) === 2 ** -26;
}

let best: Variant | undefined;

/** `simd` caps the choice: false allows none, and 'fixed' only what every host computes alike. */
export function chooseVariant(simd: Env.WebAssemblyFlags['simd']): Variant {
  if (typeof WebAssembly === 'undefined') throw new Error('this host has no WebAssembly');
  best ??= hasFusedMultiplyAdd() ? 'relaxed' : hasSimd() ? 'simd128' : 'scalar';
  if (simd === false) return 'scalar';
  return simd === 'fixed' && best === 'relaxed' ? 'simd128' : best;
}
