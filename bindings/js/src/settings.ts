/** ONNX Runtime's option objects as settings of the library, which checks the values. */
import type { InferenceSession } from 'onnxruntime-common';

import type { Setting } from './engine.js';

type Names<Options> = { readonly [Field in keyof Options]?: string };

const LOG_NAMES = {
  logSeverityLevel: 'log_severity_level',
  logVerbosityLevel: 'log_verbosity_level',
};

const SESSION_NAMES: Names<InferenceSession.SessionOptions> = {
  ...LOG_NAMES,
  logId: 'logid',
  intraOpNumThreads: 'intra_op_num_threads',
  interOpNumThreads: 'inter_op_num_threads',
  graphOptimizationLevel: 'graph_optimization_level',
  executionMode: 'execution_mode',
  enableMemPattern: 'enable_mem_pattern',
  enableCpuMemArena: 'enable_cpu_mem_arena',
  enableProfiling: 'enable_profiling',
  profileFilePrefix: 'profile_file_prefix',
  optimizedModelFilePath: 'optimized_model_filepath',
};

const RUN_NAMES: Names<InferenceSession.RunOptions> = { ...LOG_NAMES, tag: 'logid' };

function isScalar(value: unknown): value is string | number | bigint | boolean {
  return ['string', 'number', 'bigint', 'boolean'].includes(typeof value);
}

/** A flag is spelled as in ONNX Runtime's config entries. */
function textOf(field: string, value: unknown): string {
  if (!isScalar(value)) {
    throw new TypeError(`option '${field}' must be a string, a number or a boolean`);
  }
  const text = String(typeof value === 'boolean' ? Number(value) : value);
  if (text.includes('\0')) throw new TypeError(`option '${field}' contains a NUL character`);
  return text;
}

function entriesOf(field: string, value: unknown): [string, unknown][] {
  if (value === undefined || value === null) return [];
  if (typeof value !== 'object' || Array.isArray(value)) {
    throw new TypeError(`option '${field}' must be an object`);
  }
  return Object.entries(value).filter(([, item]) => item !== undefined);
}

function renamed<Options>(options: Options, names: Names<Options>): Setting[] {
  const settings: Setting[] = [];
  for (const field in names) {
    const name = names[field];
    const value = options[field];
    if (name && value !== undefined && value !== null) settings.push([name, textOf(field, value)]);
  }
  return settings;
}

/** `{a: {b: 1}}` is the entry `a.b=1`. */
function configEntries(group: unknown, keys: string[] = [], around: unknown[] = []): Setting[] {
  const field = ['extra', ...keys].join('.');
  if (around.includes(group)) throw new TypeError(`option '${field}' contains itself`);
  return entriesOf(field, group).flatMap(([key, value]): Setting[] =>
    typeof value === 'object'
      ? configEntries(value, [...keys, key], [...around, group])
      : [['config_entry', `${[...keys, key].join('.')}=${textOf(`${field}.${key}`, value)}`]],
  );
}

/** Without those of `executionProviders` and `externalData`. */
export function sessionSettings(options: InferenceSession.SessionOptions): Setting[] {
  const sizes = entriesOf('freeDimensionOverrides', options.freeDimensionOverrides);
  return [
    ...renamed(options, SESSION_NAMES),
    ...sizes.map(([name, size]): Setting => [
      'free_dimension',
      `${name}=${textOf(`freeDimensionOverrides.${name}`, size)}`,
    ]),
    ...configEntries(options.extra),
  ];
}

/** `{name: 'cuda', deviceId: 0}` gives the provider's option `device_id`. A list becomes lines. */
export function providerSettings(provider: string, options: object): Setting[] {
  return Object.entries(options)
    .map(([field, value]): [string, unknown] => [
      field,
      Array.isArray(value) ? value.join('\n') : value,
    ])
    .filter(([field, value]) => field !== 'name' && isScalar(value))
    .map(([field, value]): Setting => {
      const text = textOf(field, value);
      if (provider === 'cpu' && field === 'useArena') return ['enable_cpu_mem_arena', text];
      const key = field.replace(/[A-Z]/g, (capital) => `_${capital.toLowerCase()}`);
      return ['provider_option', `${provider}.${key}=${text}`];
    });
}

export function runSettings(options: InferenceSession.RunOptions): Setting[] {
  return renamed(options, RUN_NAMES);
}
