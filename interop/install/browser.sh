# Debian's Chromium, unless one is on PATH. Playwright drives it, and the MCP Apps SDK gives the host's side of an app.
if ! command -v chromium >/dev/null; then
  apt=(env DEBIAN_FRONTEND=noninteractive apt-get --quiet=2 --option DPkg::Lock::Timeout=300)
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  "${apt[@]}" update
  "${apt[@]}" install --no-install-recommends chromium fonts-liberation >/dev/null
fi
npm install --silent --no-audit --no-fund --ignore-scripts --prefix "$home/browser" \
  playwright-core@1.66.1 @modelcontextprotocol/ext-apps@2.2.0
