-- `:checkhealth lsp_prover`
local program = require("lsp_prover.program")

local M = {}
local health = vim.health

local function check_program()
  local command = program.get_command()
  if not command then
    local remedies = { "Run :LspProver install, or correct `cmd` if you set it." }
    return health.error("lsp-prover was not found", program.find_python() and remedies or { program.NO_PYTHON, remedies[1] })
  end
  if type(vim.lsp.config.lsp_prover.cmd) == "table" then
    return health.ok("lsp-prover is started by your own `cmd`: " .. command)
  end
  local result = vim.system({ command, "serve" }, { stdin = "", text = true }):wait(30000)
  if result.code == 0 then
    health.ok("lsp-prover runs: " .. command)
  else
    health.error(command .. " does not run:\n" .. result.stderr, "Install it again.")
  end
end

local function check_lean()
  local lean = vim.fn.exepath("lean")
  if lean == "" then
    lean = vim.fn.exepath(vim.fs.joinpath(vim.env.ELAN_HOME or vim.fs.normalize("~/.elan"), "bin", "lean"))
  end
  if lean == "" then
    return health.error("Lean was not found", "Install it with elan: see https://lean-lang.org/install")
  end
  local result = vim.system({ lean, "--version" }, { text = true }):wait(30000)
  if result.code == 0 then
    health.ok(vim.trim(result.stdout))
  else
    health.error("`lean` does not run in " .. vim.fn.getcwd() .. ":\n" .. result.stderr, "Check lean-toolchain.")
  end
end

function M.check()
  health.start("lsp-prover")
  if vim.fn.has("nvim-0.11") == 0 then
    return health.error("This Neovim is too old", "Install Neovim 0.12.")
  elseif vim.fn.has("nvim-0.12") == 0 then
    health.warn("This Neovim does not show our code lenses", "Install Neovim 0.12.")
  end
  if vim.lsp.is_enabled("lsp_prover") then
    health.ok("lsp_prover is enabled")
  else
    health.error("lsp_prover is not enabled", 'Add vim.lsp.enable("lsp_prover") to your configuration.')
  end
  check_program()
  check_lean()
  local client = vim.lsp.get_clients({ name = "lsp_prover" })[1]
  if not client then
    return health.info("The server is not running. It starts in a Lean buffer that has a name.")
  end
  health.ok(("The server is running, in %d buffer(s)"):format(vim.tbl_count(client.attached_buffers)))
  for _, diagnostic in ipairs(vim.diagnostic.get(nil, { severity = vim.diagnostic.severity.WARN })) do
    if diagnostic.source == "lsp-prover" then
      health.error(vim.fn.bufname(diagnostic.bufnr) .. ": " .. diagnostic.message)
    end
  end
end

return M
