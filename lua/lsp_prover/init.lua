-- `:LspProver`, and changes to the settings of a running server.
local M = {}

local NAME = "lsp_prover"

---@param action fun(client: vim.lsp.Client, params: lsp.TextDocumentPositionParams)
local function create_buffer_command(action)
  return function()
    local client = vim.lsp.get_clients({ name = NAME, bufnr = 0 })[1]
    if not client then
      vim.notify("lsp-prover is not running in this buffer. See :checkhealth lsp_prover", vim.log.levels.WARN)
      return
    end
    action(client, vim.lsp.util.make_position_params(0, client.offset_encoding))
  end
end

---@param command string
---@param at_cursor boolean
local function create_server_command(command, at_cursor)
  return create_buffer_command(function(client, params)
    local target = { uri = params.textDocument.uri, position = at_cursor and params.position or nil }
    client:exec_cmd({ title = command, command = command, arguments = { target } }, { bufnr = 0 })
  end)
end

local commands = {
  apply = create_server_command("lspProver.apply", true),
  all = create_server_command("lspProver.applyAll", false),
  search = create_server_command("lspProver.search", true),
  file = create_server_command("lspProver.search", false),
  longer = create_server_command("lspProver.searchLonger", true),
  stop = create_server_command("lspProver.stop", false),
  next = create_server_command("lspProver.next", true),
  repair = create_server_command("lspProver.repair", true),
  shorten = create_server_command("lspProver.shorten", true),
  -- Shows only this server's hover. `K` also waits for Lean's server, and lean.nvim's `K` can omit this one.
  show = create_buffer_command(function(client, params)
    client:request("textDocument/hover", params, function(_, hover)
      if not hover then
        return vim.notify("The cursor is not on a sorry that stands for a proof.")
      end
      local lines = vim.lsp.util.convert_input_to_markdown_lines(hover.contents)
      vim.lsp.util.open_floating_preview(lines, "markdown", { focus_id = NAME })
    end)
  end),
  install = function()
    require("lsp_prover.program").install(function()
      if vim.lsp.is_enabled(NAME) then
        vim.lsp.enable(NAME)
      end
    end)
  end,
}

---@return string[]
function M.get_command_names()
  local names = vim.tbl_keys(commands)
  table.sort(names)
  return names
end

---@param name string
function M.run_command(name)
  local command = commands[name == "" and "apply" or name]
  if command then
    command()
  else
    vim.notify(":LspProver takes one of " .. table.concat(M.get_command_names(), ", "), vim.log.levels.WARN)
  end
end

--- Changes the given settings, for the running server and for later ones.
---@param settings table<string, any>
function M.configure(settings)
  vim.lsp.config(NAME, { settings = { lspProver = settings } })
  for _, client in ipairs(vim.lsp.get_clients({ name = NAME })) do
    client.settings = vim.lsp.config[NAME].settings
    client:notify("workspace/didChangeConfiguration", { settings = client.settings })
  end
end

return M
