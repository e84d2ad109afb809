vim.api.nvim_create_user_command("LspProver", function(invocation)
  require("lsp_prover").run_command(invocation.args)
end, {
  nargs = "?",
  desc = "Apply or search for proofs",
  complete = function(prefix)
    return vim.tbl_filter(function(name)
      return vim.startswith(name, prefix)
    end, require("lsp_prover").get_command_names())
  end,
})

-- Not the configuration's `on_attach`, which a user's own would replace.
vim.api.nvim_create_autocmd("LspAttach", {
  group = vim.api.nvim_create_augroup("lsp_prover", {}),
  callback = function(event)
    local client = vim.lsp.get_client_by_id(event.data.client_id)
    if client and client.name == "lsp_prover" and vim.lsp.codelens.enable then
      vim.lsp.codelens.enable(true, { bufnr = event.buf })
    end
  end,
})
