package hosts

import (
	"path/filepath"
	"slices"
	"strings"
)

const tomlServer = "mcp_servers." + serverName

func addCodex(o Options) (string, error) {
	path, err := codexUserConfig(o)
	if err != nil {
		return "", err
	}
	note := ""
	if o.Project {
		path = filepath.Join(o.Dir, ".codex", "config.toml")
		note = "\nCodex reads a project's config only once you have told it to trust the project."
	}
	config := readDocument(tomlSyntax{}, path)
	if err := setCodexServer(config, o); err != nil {
		return "", err
	}
	return finish("Codex", note, config)
}

func codexUserConfig(o Options) (string, error) {
	return o.userFile("CODEX_HOME", ".codex", "config.toml")
}

func setCodexServer(config *document, o Options) error {
	userPath, err := codexUserConfig(o)
	if err != nil {
		return err
	}
	user := readDocument(tomlSyntax{}, userPath)
	if config.err == nil {
		config.err = user.err
	}
	setLaunch(config, tomlServer, o, registeredArgs()...)
	if config.get(tomlServer+".enabled") != nil {
		config.set(tomlServer+".enabled", true)
	}
	config.set(tomlServer+".required", true)
	config.set(tomlServer+".default_tools_approval_mode", "approve")
	config.set(tomlServer+".tool_timeout_sec", int(registeredTimeout.Seconds()))
	config.include(tomlServer+".omit_tools_from", "deferred", "code_mode")
	config.include(tomlServer+".env_vars", passedNames(o.Env, user)...)
	return nil
}

// passedNames lists the variables that Codex must hand to deputy, because it
// drops all but a handful and a child would be signed out or unable to build.
func passedNames(env []string, codexConfig *document) []string {
	names := strings.Fields(usualNames)
	for _, entry := range env {
		if name, _, _ := strings.Cut(entry, "="); inPassedFamily(name) && !isPrivate(name) {
			names = append(names, name)
		}
	}
	providers, _ := codexConfig.get("model_providers").(table)
	for _, provider := range providers {
		settings, _ := provider.(table)
		if name, ok := settings["env_key"].(string); ok {
			names = append(names, name)
		}
		headers, _ := settings["env_http_headers"].(table)
		for _, variable := range headers {
			if name, ok := variable.(string); ok {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// inPassedFamily picks out the variables that are passed on if they are set when Add runs.
func inPassedFamily(name string) bool {
	return strings.HasSuffix(name, "_API_KEY") || hasAnyPrefix(name,
		"ANTHROPIC_", "CLAUDE_", "CODEX_", "DEPUTY_", "DISABLE_", "GEMINI_", "OPENAI_", "OPENCODE_", "VERTEX_",
		"ASDF_", "CARGO_", "CGO_", "CONDA_", "GIT_AUTHOR_", "GIT_COMMITTER_", "LC_", "MISE_", "NIX_", "NPM_CONFIG_", "PIP_", "UV_")
}

// usualNames are passed on whether or not they are set when Add runs.
const usualNames = `
DEPUTY_HOME
ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN ANTHROPIC_BASE_URL ANTHROPIC_CUSTOM_HEADERS ANTHROPIC_MODEL
ANTHROPIC_DEFAULT_HAIKU_MODEL ANTHROPIC_DEFAULT_OPUS_MODEL ANTHROPIC_DEFAULT_SONNET_MODEL
ANTHROPIC_BEDROCK_BASE_URL ANTHROPIC_VERTEX_BASE_URL ANTHROPIC_VERTEX_PROJECT_ID
ANTHROPIC_FOUNDRY_API_KEY ANTHROPIC_FOUNDRY_BASE_URL ANTHROPIC_FOUNDRY_RESOURCE
CLAUDE_CONFIG_DIR CLAUDE_CODE_OAUTH_TOKEN CLAUDE_CODE_USE_BEDROCK CLAUDE_CODE_USE_FOUNDRY CLAUDE_CODE_USE_VERTEX
CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC DISABLE_AUTOUPDATER DISABLE_ERROR_REPORTING DISABLE_TELEMETRY DO_NOT_TRACK
AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AWS_BEARER_TOKEN_BEDROCK AWS_PROFILE AWS_REGION
CLOUD_ML_REGION GOOGLE_APPLICATION_CREDENTIALS GOOGLE_CLOUD_PROJECT GEMINI_API_KEY
CODEX_HOME CODEX_API_KEY CODEX_CA_CERTIFICATE CODEX_SQLITE_HOME OPENAI_API_KEY OPENAI_BASE_URL
XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_RUNTIME_DIR XDG_STATE_HOME DBUS_SESSION_BUS_ADDRESS
HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy
SSL_CERT_DIR SSL_CERT_FILE NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE
SSH_AUTH_SOCK GIT_CONFIG_GLOBAL GIT_SSH_COMMAND GH_TOKEN GITHUB_TOKEN
GOCACHE GOFLAGS GOMODCACHE GOPATH GOPRIVATE GOPROXY GOROOT GOTOOLCHAIN CARGO_HOME RUSTUP_HOME
NODE_OPTIONS NODE_PATH NVM_DIR PNPM_HOME CONDA_PREFIX PYENV_ROOT PYTHONPATH VIRTUAL_ENV GEM_HOME GEM_PATH
JAVA_HOME GRADLE_USER_HOME ANDROID_HOME DOTNET_ROOT DEVELOPER_DIR SDKROOT CC CXX LD_LIBRARY_PATH PKG_CONFIG_PATH
`
