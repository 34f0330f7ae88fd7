package acp

import (
	"cmp"
	"database/sql"
	"net/url"
	"path/filepath"

	_ "modernc.org/sqlite" // the driver

	"deputy/internal/environ"
	"deputy/runner"
)

// opencodeLedger reads a conversation's totals from a table of opencode's own database.
func opencodeLedger(env []string, table, conversation string) ledger {
	path := cmp.Or(environ.Get(env, "OPENCODE_DB"), "opencode.db")
	if !filepath.IsAbs(path) {
		path = filepath.Join(opencodeData(env), path)
	}
	source := url.URL{Scheme: "file", Path: path, RawQuery: "mode=ro&_pragma=busy_timeout(500)"}
	query := `SELECT tokens_input + tokens_cache_read + tokens_cache_write, tokens_cache_read, tokens_output + tokens_reasoning, cost FROM ` + table + ` WHERE id = ?`
	return func() (total runner.Usage, ok bool) {
		db, err := sql.Open("sqlite", source.String())
		if err != nil {
			return total, false
		}
		defer db.Close()
		// Only the wait for a lock is limited: a deadline would lose counts on a busy machine.
		err = db.QueryRow(query, conversation).Scan(&total.InputTokens, &total.CachedTokens, &total.OutputTokens, &total.CostUSD)
		return total, err == nil
	}
}
