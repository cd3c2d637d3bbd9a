/** Gets a GPUDevice, as `env.webgpu` and the provider's options ask. */
import type { DeviceOptions } from '../../engine.js';

export interface Connection {
  readonly device: GPUDevice;
  /** Absent if the device is the user's. */
  readonly adapter?: GPUAdapter;
}

/** A device gets no more than the defaults unless it asks. */
const WANTED_LIMITS = [
  'maxBufferSize',
  'maxStorageBufferBindingSize',
  'maxStorageBuffersPerShaderStage',
] as const;

/** What was made here comes back by way of `env.webgpu`, and is no wish of the user's. */
const ownObjects = new WeakSet();

function isUsers(value: unknown): boolean {
  return value !== undefined && value !== null && !ownObjects.has(value);
}

export function givenDevice({ device }: DeviceOptions): GPUDevice | undefined {
  if (!isUsers(device)) return undefined;
  if (device instanceof GPUDevice) return device;
  throw new TypeError("its option 'device' is no GPUDevice");
}

async function adapterFor(options: DeviceOptions): Promise<GPUAdapter> {
  if (isUsers(options.adapter)) {
    if (options.adapter instanceof GPUAdapter) return options.adapter;
    throw new TypeError('env.webgpu.adapter is no GPUAdapter');
  }
  const { powerPreference = 'high-performance', forceFallbackAdapter } =
    options as GPURequestAdapterOptions;
  const adapter = await navigator.gpu.requestAdapter({ powerPreference, forceFallbackAdapter });
  if (!adapter) {
    throw new Error(
      "the browser offers no adapter; turn on its hardware acceleration, or update the GPU's driver",
    );
  }
  return adapter;
}

export async function connect(options: DeviceOptions): Promise<Connection> {
  if (!(navigator as Partial<Navigator>).gpu) {
    throw new Error(
      isSecureContext
        ? 'this browser has no WebGPU'
        : 'WebGPU needs a page that is served by HTTPS, or from localhost',
    );
  }
  const given = givenDevice(options);
  if (given) {
    if (await Promise.race([given.lost, Promise.resolve()])) throw new Error('its device is lost');
    return { device: given };
  }
  const adapter = await adapterFor(options);
  const device = await adapter.requestDevice({
    requiredFeatures: adapter.features.has('shader-f16') ? ['shader-f16'] : [],
    requiredLimits: Object.fromEntries(WANTED_LIMITS.map((name) => [name, adapter.limits[name]])),
  });
  // An adapter gives only one device, so the user's too is spent.
  ownObjects.add(adapter).add(device);
  return { device, adapter };
}
