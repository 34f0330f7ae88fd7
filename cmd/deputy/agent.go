package main

import (
	"path/filepath"

	"github.com/spf13/cobra"

	"deputy/internal/api"
	"deputy/internal/catalog"
	"deputy/internal/project"
)

// load reads a folder's config and roles, with no daemon.
func (a *app) load(cwd string) (*project.Project, error) {
	p, err := a.loader().Load(a.absolute(cwd))
	if err != nil {
		return nil, api.Errorf(api.InvalidConfig, "%v", err)
	}
	return p, nil
}

func (a *app) loader() *project.Loader {
	return project.NewLoader(a.program.Home.Dir, a.program.Home.User)
}

func (a *app) absolute(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(a.caller.Dir, path)
}

func (a *app) agentCommand() *cobra.Command {
	var request api.ListRequest
	withProject := func(cmd *cobra.Command, run func(*project.Project, []string) error) *cobra.Command {
		cmd.RunE = func(_ *cobra.Command, args []string) error {
			p, err := a.load(request.Cwd)
			if err != nil {
				return err
			}
			return run(p, args)
		}
		return cmd
	}
	list := withProject(&cobra.Command{Use: "list", Short: "List the roles", Args: noArgs},
		func(p *project.Project, _ []string) error { return a.listRoles(p, request) })
	list.Flags().Var(word(&request.Scope), "scope", "only roles defined in builtin, user, project or package")
	list.Flags().BoolVar(&request.IncludeInstructions, "include-instructions", false, "show each role's instructions")

	info := withProject(&cobra.Command{Use: "info ID", Short: "Show a role as merged", Args: argCount(1, 1)},
		func(p *project.Project, args []string) error { return a.showRole(p, args[0]) })

	var background string
	choose := withProject(&cobra.Command{Use: "select TEXT", Short: "Show the role that auto picks for an objective", Args: argCount(1, 1)},
		func(p *project.Project, args []string) error {
			objective, err := a.textArgument(args[0])
			if err != nil {
				return err
			}
			selection := p.Roles.Select(objective, background)
			if _, err := p.Roles.Get(selection.Role); err != nil {
				return usageError("%v", err)
			}
			return a.show(selection, func() { a.fields("role", selection.Role, "reason", selection.Reason) })
		})
	choose.Flags().StringVar(&background, "context", "", "read when the objective does not decide")

	cmd := group("agent", "Look at roles, and write new ones", list, info, choose, a.validateCommand(), a.agentInitCommand(&request.Cwd))
	cmd.PersistentFlags().StringVar(&request.Cwd, "cwd", "", "a folder of the project")
	return cmd
}

func (a *app) listRoles(p *project.Project, request api.ListRequest) error {
	listing, err := catalog.Profiles(p, request)
	if err != nil {
		return err
	}
	return a.show(listing, func() {
		var rows [][]string
		for _, role := range listing.Profiles {
			rows = append(rows, []string{role.ID, string(role.Source), string(role.Format), string(role.Access), role.Description})
		}
		a.table([]string{"ID", "SOURCE", "FORMAT", "ACCESS", "DESCRIPTION"}, rows)
		for _, role := range listing.Profiles {
			if role.Instructions != "" {
				a.say("\n# %s\n\n%s", role.ID, role.Instructions)
			}
		}
		for _, problem := range listing.Problems {
			a.tell("problem: %v", problem)
		}
		a.warn(listing.Warnings)
	})
}

func (a *app) showRole(p *project.Project, id string) error {
	role, err := catalog.Role(p, id)
	if err != nil {
		return usageError("%v", err)
	}
	return a.show(role, func() {
		a.printProfile(role)
		a.say("\n%s", role.Instructions)
		a.warn(catalog.Untrusted(p))
	})
}

func yesNo(b bool) string {
	if b {
		return "yes"
	}
	return "no"
}

func (a *app) adapterCommand() *cobra.Command {
	request := api.ListRequest{Kind: api.ListAdapters}
	list := &cobra.Command{Use: "list", Short: "List the agent kinds, and what confines each here", Args: noArgs}
	list.Flags().StringVar(&request.Cwd, "cwd", "", "a folder of the project")
	list.RunE = func(cmd *cobra.Command, _ []string) error {
		listing, err := api.List.Call(cmd.Context(), a.client, a.caller, request)
		if err != nil {
			return err
		}
		return a.show(listing, func() {
			var rows [][]string
			for _, adapter := range listing.Adapters {
				rows = append(rows, []string{adapter.AgentKind, yesNo(adapter.Installed), adapter.Confinement})
			}
			a.table([]string{"KIND", "INSTALLED", "CONFINEMENT"}, rows)
			a.warn(listing.Warnings)
		})
	}
	return group("adapter", "Look at agent kinds", list)
}
