package tasks

import (
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"deputy/profiles"
)

func TestEveryMixOfFiltersListsWhatItSelectsWithoutAScan(t *testing.T) {
	db, random := openTemp(t), rand.New(rand.NewPCG(1, 2))
	pick := func(values ...string) string { return values[random.IntN(len(values))] }
	write(t, db, func(tx Tx) (err error) {
		for i := 0; i < 200 && err == nil; i++ {
			id := fmt.Sprint("t", i)
			_, err = tx.Insert(Task{ID: id, Access: profiles.ReadOnly, Project: pick("a", "b"), AgentKind: pick("a", "b"), Role: pick("", "a", "b"), TeamID: pick("", "a")}, "{}", "")
			if i%3 == 0 && err == nil {
				err = tx.SetRuntime(id, "fallback", "")
			}
			if status := Status(pick("queued", "running", "failed")); status != Queued && err == nil {
				err = tx.Move(id, Move{To: status})
			}
		}
		return err
	})
	everything, _ := db.List(Filter{})
	for range 300 {
		f := Filter{
			Status: Status(pick("", "", "queued", "failed")), Project: pick("", "", "a", "b"), AgentKind: pick("", "", "a", "fallback"),
			Role: pick("", "", "a", "none"), TeamID: pick("", "", "", "a"), Before: random.Int64N(200), Limit: 1 + random.IntN(20),
		}
		want := slices.DeleteFunc(slices.Clone(everything), func(task Task) bool {
			differs := func(wanted, value string) bool { return wanted != "" && wanted != value }
			return differs(string(f.Status), string(task.Status)) || differs(f.Project, task.Project) || differs(f.AgentKind, task.AgentKind) ||
				differs(f.Role, task.Role) || differs(f.TeamID, task.TeamID) || f.Before > 0 && task.Seq >= f.Before
		})
		got, err := db.List(f)
		if err != nil || !slices.Equal(got, want[:min(len(want), f.Limit)]) {
			t.Fatalf("%+v listed %d tasks of %d: %v", f, len(got), len(want), err)
		}

		query, args := f.query()
		steps, err := all(db.pool, func(rows *sql.Rows) (step string, err error) {
			err = rows.Scan(new(int), new(int), new(int), &step)
			return step, err
		}, "EXPLAIN QUERY PLAN "+query, args...)
		plan := strings.Join(steps, "\n")
		for column, value := range map[string]string{"status": string(f.Status), "project": f.Project, "agent_kind": f.AgentKind, "role": f.Role} {
			if err != nil || value != "" && f.TeamID == "" && !strings.Contains(plan, column+"=?") {
				t.Fatalf("%+v does not look up its %s: %v\n%s", f, column, err, plan)
			}
		}
	}
}

func TestAGroupGoesWithItsLastTask(t *testing.T) {
	db := openTemp(t)
	for _, id := range []string{"a", "b"} {
		insert(t, db, Task{ID: id, Project: "p", AgentKind: "first", Role: "r"})
		write(t, db, func(tx Tx) error {
			return errors.Join(tx.SetRuntime(id, "fallback", ""), tx.Move(id, Move{To: Failed}))
		})
	}
	for i, id := range []string{"a", "b"} {
		write(t, db, func(tx Tx) error { return tx.Delete(id) })
		groups, groupsErr := all(db.pool, scanValue[string], `SELECT agent_kind FROM task_groups`)
		listed, err := db.List(Filter{Project: "p", Role: "r"})
		if left := 1 - i; len(groups) != left || len(listed) != left || errors.Join(groupsErr, err) != nil {
			t.Errorf("without %s there are the groups %q and %d tasks: %v, %v", id, groups, len(listed), groupsErr, err)
		}
	}
}
