# Every key is optional, and so is the file. docs/configuration.md describes them all.

server:
  listen: 127.0.0.1:18089

auth:
  api_key: "" # Empty: any program on this machine may call. Needed for any address but loopback.

devin:
  model: swe-2-max # For a request that names no model.
  aliases:
    fast: swe-2-medium
  # Without accounts: DEVIN_TOKEN, WINDSURF_API_KEY, then the Devin CLI's login.
  # accounts:
  #   - {name: work, credentials_file: ~/work/credentials.toml, priority: 1, max_rpm: 60}

# Models that another provider serves, with the client's own credential.
# routes:
#   - {models: "claude-*", base_url: "https://api.anthropic.com/v1"}

debug:
  enabled: false # Keeps a recording of each request, prompts included.
