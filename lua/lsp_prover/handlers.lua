-- The messages for which Neovim's own handling is insufficient.
local M = {}

--- Neovim skips the check of a buffer's first version, and reports an edit that it dropped as applied.
---@type lsp.Handler
function M.apply_edit(err, params, context)
  for _, change in ipairs(params.edit.documentChanges or {}) do
    local buffer = vim.uri_to_bufnr(change.textDocument.uri)
    if vim.lsp.util.buf_versions[buffer] ~= change.textDocument.version then
      return { applied = false }
    end
    -- Setting this option ends the undo block, so that undoing the proof leaves what was typed before it.
    vim.api.nvim_buf_call(buffer, function()
      vim.cmd("let &l:undolevels = &l:undolevels")
    end)
  end
  -- The default handler would print the edit's label.
  params.label = nil
  return vim.lsp.handlers["workspace/applyEdit"](err, params, context)
end

--- Neovim 0.12.2 ignores a refresh while it has a timer from an edit, and keeps that timer after it has fired.
---@type lsp.Handler
function M.refresh_lenses(err, params, context)
  pcall(function()
    for _, provider in pairs(require("vim.lsp._capability").all.codelens.active) do
      if provider.timer and provider.client_state[context.client_id] then
        provider:reset_timer()
        provider:request()
      end
    end
  end)
  local default = vim.lsp.handlers["workspace/codeLens/refresh"]
  return default and default(err, params, context) or vim.NIL
end

--- Neovim tells a server only of its own diagnostics. A repair is offered on Lean's errors and deprecation warnings.
---@param rpc vim.lsp.rpc.PublicClient
function M.add_lean_diagnostics(rpc)
  local request = rpc.request
  function rpc.request(method, params, ...)
    if method == "textDocument/codeAction" and params then
      local filter = { lnum = params.range.start.line, severity = { min = vim.diagnostic.severity.WARN } }
      local line_diagnostics = vim.diagnostic.get(vim.uri_to_bufnr(params.textDocument.uri), filter)
      local diagnostics = vim.list_extend(vim.lsp.diagnostic.from(line_diagnostics), params.context.diagnostics or {})
      local context = vim.tbl_extend("force", params.context, { diagnostics = diagnostics })
      params = vim.tbl_extend("force", params, { context = context })
    end
    return request(method, params, ...)
  end
  return rpc
end

return M
