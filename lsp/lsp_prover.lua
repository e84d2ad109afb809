-- What `vim.lsp.enable("lsp_prover")` starts.
local handlers = require("lsp_prover.handlers")
local program = require("lsp_prover.program")

---@type vim.lsp.Config
return {
  filetypes = { "lean" },
  cmd = function(dispatchers, config)
    local command = { assert(program.find_server()), "serve" }
    return handlers.add_lean_diagnostics(vim.lsp.rpc.start(command, dispatchers, { env = config.cmd_env }))
  end,
  root_dir = function(buffer, on_directory)
    local name = vim.api.nvim_buf_get_name(buffer)
    if not program.get_command() then
      -- Neovim itself would only write this to its log.
      vim.schedule(function()
        vim.notify_once(program.MISSING, vim.log.levels.WARN)
      end)
    elseif name ~= "" then
      on_directory(vim.fs.root(buffer, { { "lakefile.toml", "lakefile.lean", "lean-toolchain" } }) or vim.fs.dirname(name))
    end
  end,
  -- One server for all projects, so that they share its workers and its memory.
  reuse_client = function(client, config)
    return client.name == config.name and not client:is_stopped()
  end,
  capabilities = {
    -- Lean's own server uses UTF-16, and Neovim warns when the servers of a buffer differ.
    general = { positionEncodings = { "utf-16" } },
    -- Neovim supports but does not declare this. Without it, an edit has no version and can apply to newer text.
    workspace = { workspaceEdit = { documentChanges = true } },
  },
  -- The default of 150 ms is longer than most proofs take.
  flags = { debounce_text_changes = 20 },
  handlers = {
    ["workspace/applyEdit"] = handlers.apply_edit,
    ["workspace/codeLens/refresh"] = handlers.refresh_lenses,
  },
}
