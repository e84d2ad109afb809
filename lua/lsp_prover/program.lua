-- Finds `lsp-prover`, or installs this checkout into a private environment.
local M = {}

M.MISSING = "lsp-prover is not on the PATH. Run :LspProver install"
M.NO_PYTHON = "lsp-prover needs Python 3.15 or newer on the PATH. Install that first."

local checkout = vim.fs.abspath(vim.fn.fnamemodify(debug.getinfo(1, "S").source:sub(2), ":h:h:h"))
local environment = vim.fs.joinpath(vim.fn.stdpath("data"), "lsp-prover")
local scripts = vim.fs.joinpath(environment, vim.fn.has("win32") == 1 and "Scripts" or "bin")
local is_installing = false

---@param names string[]
---@param is_suitable? fun(path: string): boolean
---@return string?
local function find_executable(names, is_suitable)
  return vim.iter(names):map(vim.fn.exepath):find(function(path)
    return path ~= "" and (not is_suitable or is_suitable(path))
  end)
end

---@return string?
function M.find_server()
  return find_executable({ "lsp-prover", vim.fs.joinpath(scripts, "lsp-prover") })
end

--- The program that will be started: the user's `cmd` if they gave one.
---@return string?
function M.get_command()
  local cmd = vim.lsp.config.lsp_prover.cmd
  if type(cmd) == "table" then
    return find_executable({ cmd[1] })
  end
  return M.find_server()
end

---@return string?
function M.find_python()
  return find_executable({ "python3", "python", "python3.15" }, function(path)
    return vim.system({ path, "-I", "-c", "import sys; sys.exit(sys.version_info < (3, 15))" }):wait().code == 0
  end)
end

---@param on_installed fun()
function M.install(on_installed)
  local python = M.find_python()
  if not python then
    return vim.notify(M.NO_PYTHON, vim.log.levels.ERROR)
  end
  vim.notify("Installing lsp-prover…")
  if is_installing then
    return
  end
  is_installing = true

  local function run_step(command, on_success)
    vim.system(command, { text = true }, vim.schedule_wrap(function(result)
      if result.code == 0 then
        return on_success()
      end
      is_installing = false
      vim.notify("lsp-prover was not installed:\n" .. result.stdout .. result.stderr, vim.log.levels.ERROR)
    end))
  end

  run_step({ python, "-I", "-m", "venv", "--clear", environment }, function()
    -- Editable, so that the server follows the plugin's updates.
    local pip = { vim.fs.joinpath(scripts, "python"), "-I", "-m", "pip", "install", "--quiet", "--editable", checkout }
    run_step(pip, function()
      is_installing = false
      vim.notify("lsp-prover is installed.")
      on_installed()
    end)
  end)
end

return M
