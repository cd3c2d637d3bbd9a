// For each GPU provider, the methods that start a kernel, and the name of the adapter.
const labelled = (name, isSoftware) => (isSoftware ? `${name} (a software adapter)` : name);

export const GPUS = {
  webgpu: {
    dispatchers: () => [
      [GPUComputePassEncoder.prototype, 'dispatchWorkgroups'],
      [GPUComputePassEncoder.prototype, 'dispatchWorkgroupsIndirect'],
    ],
    async adapter() {
      const { info } = await navigator.gpu.requestAdapter({ powerPreference: 'high-performance' });
      return labelled(`${info.vendor} ${info.architecture}`, info.isFallbackAdapter);
    },
  },
};
