package main

import (
	"cmp"
	"context"
	"errors"
	"html"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"deputy/internal/api"
	"deputy/internal/phrase"
	"deputy/internal/webview"
	"deputy/profiles/packages"
)

type viewFlags struct {
	out, runsDir, address string
	noOpen                bool
}

func (a *app) viewCommand() *cobra.Command {
	var flags viewFlags
	cmd := &cobra.Command{Use: "view [ID | RUN-FOLDER]", Short: "Watch and steer the work in a browser", Args: argCount(0, 1)}
	cmd.Flags().StringVar(&flags.out, "out", "", "write one self-contained report to this file instead")
	cmd.Flags().StringVar(&flags.runsDir, "runs-dir", "", "list the run folders in this folder, or open the one that ID names")
	cmd.Flags().StringVar(&flags.address, "http", "", "the loopback address to listen on (default: a free port)")
	cmd.Flags().BoolVar(&flags.noOpen, "no-open", false, "start no browser")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		id := strings.Join(args, "")
		if flags.runsDir == "" && !packages.IsRef(id) && strings.Contains(id, "/") {
			flags.runsDir, id = filepath.Dir(filepath.Clean(id)), filepath.Base(id)
		}
		switch isRun := id != "" && '0' <= id[0] && id[0] <= '9'; {
		case packages.IsRef(id) || flags.runsDir != "" && id == "":
			return a.listRuns(flags, id)
		case isRun || flags.runsDir != "":
			return a.viewRun(flags, id)
		case flags.out == "":
			return a.viewLive(cmd.Context(), flags, id)
		}
		report, err := webview.Collect(cmd.Context(), a.client, a.caller, id)
		if err != nil {
			return err
		}
		return a.writeReport(report, flags.out)
	}
	return cmd
}

func (a *app) viewLive(ctx context.Context, flags viewFlags, id string) error {
	page, err := api.OpenPage.Call(ctx, a.client, a.caller, api.PageRequest{ID: id, Address: flags.address})
	if err != nil {
		return err
	}
	if a.opensBrowser(flags) {
		// Anyone can read a command line, so the browser gets the ticket from a private file.
		way := filepath.Join(a.program.Home.Run(), "view.html")
		if os.WriteFile(way, []byte(`<meta http-equiv="refresh" content="0;url=`+html.EscapeString(page.URL)+`">`), 0o600) == nil {
			a.browse(way)
		}
	}
	return a.Show(page, func() { a.Say("%s", page.URL) })
}

func (a *app) opensBrowser(flags viewFlags) bool {
	return a.caller.AtTerminal && !a.JSON && !flags.noOpen && flags.out == ""
}

func (a *app) browse(path string) {
	opener := "xdg-open"
	if runtime.GOOS == "darwin" {
		opener = "open"
	}
	path, _ = filepath.Abs(path) // so that it cannot pass for a flag
	if exec.Command(opener, path).Start() != nil {
		a.Tell("%s is not installed; open this yourself:", opener)
	}
}

// writeReport replaces a link at path rather than following it.
func (a *app) writeReport(report webview.Report, path string) error {
	page, err := report.HTML()
	if err == nil {
		err = renameio.WriteFile(path, page, 0o600)
	}
	if err != nil {
		return usageError("cannot write %s (%v); give another file with --out", path, cmp.Or(errors.Unwrap(err), err))
	}
	return a.showPath(path)
}

func (a *app) runStores(flags viewFlags) []string {
	if dir := cmp.Or(flags.runsDir, os.Getenv("JEJU_RUNS_DIR")); dir != "" {
		return []string{dir}
	}
	return []string{"runs", filepath.Join(a.program.Home.User, ".jeju", "runs")}
}

func (a *app) viewRun(flags viewFlags, id string) error {
	stores := a.runStores(flags)
	for _, dir := range stores {
		report, err := webview.ReadRun(os.DirFS(dir), id)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		path := cmp.Or(flags.out, filepath.Join(dir, id, "report.html"))
		if err == nil {
			err = a.writeReport(report, path)
		}
		if err == nil && a.opensBrowser(flags) {
			a.browse(path)
		}
		return err
	}
	return usageError("there is no run %q in %s; `deputy view --runs-dir DIR` lists a folder's runs", id, strings.Join(stores, " or "))
}

// listRuns lists all runs, or those of the package that ref names.
func (a *app) listRuns(flags viewFlags, ref string) error {
	if flags.out != "" {
		return usageError("--out writes one run's report; name the run, or leave --out out to list them")
	}
	runs := []webview.Run{}
	for _, dir := range a.runStores(flags) {
		found, err := webview.ListRuns(os.DirFS(dir))
		if err != nil && (flags.runsDir != "" || !errors.Is(err, fs.ErrNotExist)) {
			return usageError("cannot list the runs in %s (%v); give their folder with --runs-dir", dir, errors.Unwrap(err))
		}
		runs = append(runs, found...)
	}
	if ref != "" {
		name, err := packages.ParseName(ref)
		if err != nil {
			return usageError("%v", err)
		}
		runs = slices.DeleteFunc(runs, func(run webview.Run) bool { return !run.From(name) })
	}
	return a.Show(struct {
		Runs []webview.Run `json:"runs"`
	}{runs}, func() {
		var rows [][]string
		for _, run := range runs {
			started := phrase.If(!run.StartedAt.IsZero(), run.StartedAt.Local().Format(time.DateTime))
			rows = append(rows, []string{run.ID, string(run.Status), string(run.Integrity), run.Agent, started, run.Input})
		}
		a.Table([]string{"RUN", "STATUS", "LOG", "AGENT", "STARTED", "INPUT"}, rows)
	})
}
