/** Picks the first of a session's providers that starts, and with it the engine. */
import { env, type InferenceSession } from 'onnxruntime-common';

import type { Engine, Provider, Setting } from './engine.js';
import type { Host } from './host.js';
import { providerSettings } from './settings.js';
import { messageOf } from './text.js';

type Listed = InferenceSession.ExecutionProviderOption;

export interface Choice {
  readonly engine: Engine;
  readonly provider: Provider;
  readonly settings: Setting[];
  /** For each provider that was passed over, why. */
  readonly refusals: string[];
}

function listed(providers: unknown): Listed[] {
  if (!Array.isArray(providers))
    throw new TypeError("option 'executionProviders' must be an array");
  return providers.map((provider: Partial<Listed> | string | null | undefined) => {
    const name = typeof provider === 'string' ? provider : provider?.name;
    if (typeof name !== 'string') {
      throw new TypeError('an execution provider must be a name, or an object with a name');
    }
    return typeof provider === 'string' ? { name } : { ...provider, name };
  });
}

/** To the library, `wasm` is the CPU provider: it is the library that is compiled differently. */
function libraryName({ name }: Listed): string {
  return name === 'wasm' ? 'cpu' : name;
}

/** A provider's part of `env`. */
export function flagsOf(name: string): object {
  return name === 'webgpu' || name === 'webgl' ? env[name] : {};
}

function forEngine(provider: Listed): Provider {
  return { name: libraryName(provider), options: { ...flagsOf(provider.name), ...provider } };
}

async function start(
  host: Host,
  provider: Listed,
  warn: (message: string) => void,
): Promise<Engine> {
  const unavailable = `the ${provider.name} provider is not available`;
  if (!host.providers.includes(provider.name)) {
    throw new Error(`${unavailable}: the providers here are ${host.providers.join(', ')}`);
  }
  const engine = await host.engineFor(provider.name, warn).catch((cause: unknown) => {
    throw new Error(`${unavailable}: ${messageOf(cause)}`, { cause });
  });
  await engine.checkProvider(forEngine(provider));
  return engine;
}

/** The library gets the later ones too, as its options may yet keep the first from starting. */
function settingsFor(providers: Listed[]): Setting[] {
  return [
    ['providers', providers.map(libraryName).join()],
    ...providers.flatMap((provider) => providerSettings(libraryName(provider), provider)),
  ];
}

export async function chooseProvider(
  host: Host,
  options: InferenceSession.SessionOptions,
  warn: (message: string) => void,
): Promise<Choice> {
  const providers = listed(options.executionProviders ?? []);
  if (providers.length === 0) providers.push({ name: host.defaultProvider });
  const refusals: string[] = [];
  for (const [index, provider] of providers.entries()) {
    const engine = await start(host, provider, warn).catch((error: unknown) => {
      refusals.push(messageOf(error));
    });
    if (engine) {
      const rest = providers.slice(index).filter(({ name }) => host.providers.includes(name));
      return { engine, provider: forEngine(provider), settings: settingsFor(rest), refusals };
    }
  }
  // Programs look for these first words, which are ONNX Runtime's.
  throw new Error(`no available backend found: ${refusals.join('; ')}`);
}

/** Whether the library's option strict_providers is set, by either of its config entries. */
export function forbidsFallback(settings: readonly Setting[]): boolean {
  const strict = /^(session\.disable_cpu_ep_fallback=1|ferrule\.strict_providers=(1|true))$/;
  return settings.some(([name, value]) => name === 'config_entry' && strict.test(value));
}
