package main

import (
	"strings"

	"github.com/spf13/cobra"

	"deputy/internal/api"
)

func (a *app) strategyCommand() *cobra.Command {
	request := api.ListRequest{Kind: api.ListStrategies}
	run := func(cmd *cobra.Command, plain func([]api.Strategy)) error {
		listing, err := a.client.ListUpTo(cmd.Context(), a.caller, request)
		if err != nil {
			return err
		}
		return a.Show(listing, func() { a.Warn(listing.Warnings...); plain(listing.Strategies) })
	}
	list := &cobra.Command{Use: "list", Short: "List the strategies that a team can start from", Args: noArgs}
	list.RunE = func(cmd *cobra.Command, _ []string) error {
		return run(cmd, func(strategies []api.Strategy) {
			var rows [][]string
			for _, strategy := range strategies {
				rows = append(rows, []string{strategy.Name, strategy.Description})
			}
			a.Table([]string{"NAME", "DESCRIPTION"}, rows)
		})
	}
	show := &cobra.Command{Use: "show NAME", Short: "Show a strategy, and what its coordinator is told"}
	show.Flags().StringVar(&request.Strategy, "strategy", "", "the same as NAME")
	show.RunE = func(cmd *cobra.Command, args []string) error {
		if err := fill(cmd, args, &request.Strategy); err != nil {
			return err
		}
		return run(cmd, func(strategies []api.Strategy) {
			strategy := strategies[0]
			a.Fields("strategy", strategy.Name, "description", strategy.Description, "checks", strings.Join(strategy.Checks, "\n"), "prompt", strategy.RenderedPrompt)
		})
	}
	cmd := group("strategy", "Show the ways to run a team", list, show)
	cmd.PersistentFlags().StringVar(&request.Cwd, "cwd", "", "this folder's strategies")
	return cmd
}
