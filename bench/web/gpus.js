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
  webgl: {
    dispatchers: () => [[WebGL2RenderingContext.prototype, 'drawArrays']],
    adapter() {
      const gl = new OffscreenCanvas(1, 1).getContext('webgl2');
      const info = gl.getExtension('WEBGL_debug_renderer_info');
      const name = gl.getParameter(info?.UNMASKED_RENDERER_WEBGL ?? gl.RENDERER);
      return labelled(name, /SwiftShader|llvmpipe|Basic Render/.test(name));
    },
  },
};
