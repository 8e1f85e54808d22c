// OpenCode has a second loader, which installs and imports a project's plugins whatever its flags say. Only that loader
// reads `plugins`, and it takes them one at a time, the user's first. Nothing waits for it, so it is held here for good.
await new Promise(() => {});
export default {};
