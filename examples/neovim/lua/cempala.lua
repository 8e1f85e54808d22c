-- Cempala through LuaJIT's FFI. The editor's own loop watches each call's descriptor, so nothing here waits.

local ffi = require("ffi")
local uv = vim.uv or vim.loop

ffi.cdef([[
  typedef struct Cempala Cempala;
  typedef struct CempalaCall CempalaCall;
  int cempala_open(const char *options_json, Cempala **out, char **error_json);
  int cempala_start(Cempala *, const char *operation, const char *arguments_json, CempalaCall **out, char **error_json);
  int cempala_call_poll(CempalaCall *, int timeout_ms, char **json);
  int cempala_call_fd(CempalaCall *);
  void cempala_call_free(CempalaCall *);
  void cempala_string_free(char *);
  void cempala_close(Cempala *);
]])
local OK, PENDING, PROGRESS = 0, 100, 101

local library = ffi.load(vim.g.cempala_library or "cempala")
local json = ffi.new("char *[1]")
local M = {}

local function take_json()
  local text = ffi.string(json[0])
  library.cempala_string_free(json[0])
  return vim.json.decode(text)
end

local handle = ffi.new("Cempala *[1]")
if library.cempala_open('{"agent": "neovim", "lazy": true}', handle, json) ~= OK then
  error(take_json().error)
end
vim.api.nvim_create_autocmd("VimLeavePre", {
  callback = function()
    library.cempala_close(handle[0])
  end,
})

-- Starts an operation, and returns a function that abandons it.
function M.call(operation, arguments, on_reply, on_progress)
  local call = ffi.new("CempalaCall *[1]")
  local encoded = next(arguments) and vim.json.encode(arguments) or nil
  if library.cempala_start(handle[0], operation, encoded, call, json) ~= OK then
    on_reply(take_json())
    return function() end
  end
  local descriptor = library.cempala_call_fd(call[0])
  local watcher = descriptor >= 0 and uv.new_poll(descriptor) or uv.new_timer()

  local function finish()
    if not watcher:is_closing() then
      watcher:close()
      library.cempala_call_free(call[0])
    end
  end
  local function look()
    local status = library.cempala_call_poll(call[0], 0, json)
    if status == PROGRESS then
      vim.schedule_wrap(on_progress or function() end)(take_json())
    elseif status ~= PENDING then
      finish()
      vim.schedule_wrap(on_reply)(take_json())
    end
  end

  if descriptor >= 0 then
    watcher:start("r", look)
  else
    watcher:start(0, 100, look)
  end
  return finish
end

-- Closing the split ends the wait. The run goes on, and `cempala tasks` lists it.
function M.ask(agent, prompt)
  local cwd = vim.fn.getcwd()
  vim.cmd("botright new | setlocal buftype=nofile bufhidden=wipe noswapfile nomodeline filetype=markdown")
  local buffer = vim.api.nvim_get_current_buf()
  local abandon

  local function show(text)
    if vim.api.nvim_buf_is_valid(buffer) then
      vim.api.nvim_buf_set_lines(buffer, 0, -1, false, vim.split(text, "\r?\n"))
    end
  end
  local function on_progress(progress)
    show(agent .. ": " .. progress.activity)
  end
  local function on_reply(reply)
    local task = reply.data
    if not reply.ok then
      show(reply.error)
    elseif task.status ~= "running" then
      local result = type(task.result) == "string" and task.result or task.status
      show(table.concat(vim.list_extend({ result }, task.notes or {}), "\n\n"))
    elseif vim.api.nvim_buf_is_valid(buffer) then
      abandon = M.call("finished_task", { task_id = task.task_id }, on_reply, on_progress)
    end
  end

  show(agent .. ": starting")
  local request = { target_agent = agent, prompt = prompt, cwd = cwd, access = "read_only" }
  abandon = M.call("dispatch", request, on_reply, on_progress)
  vim.api.nvim_create_autocmd("BufWipeout", {
    buffer = buffer,
    callback = function()
      abandon()
    end,
  })
end

return M
