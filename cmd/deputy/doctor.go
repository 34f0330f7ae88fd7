package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"deputy/internal/doctor"
)

func (a *app) doctorCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "doctor", Short: "Check the set-up and name each fix; changes nothing", Args: noArgs}
	cwd := cmd.Flags().String("cwd", "", "a folder of the project")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		report := doctor.Examine(cmd.Context(), doctor.Subject{Program: a.program, Version: version(), Env: a.caller.Env, Dir: a.absolute(*cwd)})
		return failIf(a.show(report, func() {
			for _, finding := range report.Findings {
				fmt.Fprintf(a.stdout, "%s  %-11s  %s\n", padded(a.stdout, hueOf(string(finding.Level)), string(finding.Level), 7), finding.Area, oneLine(finding.Message))
				if finding.Fix != "" {
					a.say("%22sfix: %s", "", oneLine(finding.Fix))
				}
			}
		}), !report.Healthy)
	}
	return cmd
}
