import plugin from "./hooks.js";

export default {
  ...plugin,
  register(api) {
    plugin.register(api);
    api.on("before_prompt_build", () => ({ appendSystemContext: RULES }));
  },
};
