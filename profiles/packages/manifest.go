// Package packages checks, packs, fetches and stores Jeju agent packages. It needs no daemon.
package packages

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"gopkg.in/yaml.v3"

	"deputy/internal/config/filecache"
	"deputy/internal/config/yamldoc"
)

const (
	// ManifestName is the file at the root of every package.
	ManifestName = "jeju.package.yaml"
	// JejuVersion is what compatibility.jeju is compared with.
	JejuVersion = "0.7.0"

	apiVersion   = "jeju/v1alpha1"
	manifestKind = "AgentPackage"
)

// Metadata names and describes a package.
type Metadata struct {
	ID          string            `json:"id" yaml:"id"`
	Name        string            `json:"name,omitempty" yaml:"name,omitempty"`
	Version     string            `json:"version" yaml:"version"`
	Description string            `json:"description" yaml:"description"`
	Labels      map[string]string `json:"labels,omitempty" yaml:"labels,omitempty"`
	License     string            `json:"license,omitempty" yaml:"license,omitempty"`
	Homepage    string            `json:"homepage,omitempty" yaml:"homepage,omitempty"`
	Repository  string            `json:"repository,omitempty" yaml:"repository,omitempty"`
}

// Ref returns the name under which this version runs once it is added.
func (m Metadata) Ref() string { return Name{m.ID, m.Version}.Ref() }

type manifest struct {
	APIVersion    string   `json:"apiVersion" yaml:"apiVersion"`
	Kind          string   `json:"kind" yaml:"kind"`
	Metadata      Metadata `json:"metadata" yaml:"metadata"`
	Compatibility struct {
		Jeju string `json:"jeju" yaml:"jeju"`
	} `json:"compatibility" yaml:"compatibility"`
	Agent struct {
		Manifest string `json:"manifest" yaml:"manifest"`
	} `json:"agent" yaml:"agent"`
}

// parsed is a package manifest with what is wrong with it.
type parsed struct {
	manifest
	faults, ignored []*yamldoc.Error
}

func parseYAML(data []byte) (yamldoc.Node, *yamldoc.Error) {
	text, fault := yamldoc.Text(data)
	if fault != nil {
		return yamldoc.Node{}, fault
	}
	return yamldoc.Parse(text, 1)
}

func parseManifest(data []byte) (p parsed) {
	root, fault := parseYAML(data)
	if fault != nil {
		return parsed{faults: []*yamldoc.Error{fault}}
	}
	if p.faults, p.ignored = root.DecodeAll(&p.manifest); len(p.faults) > 0 {
		return p
	}
	for key, err := range p.check() {
		node, line := root, 1
		for part := range strings.SplitSeq(key, ".") {
			node = node.Member(part)
			line = cmp.Or(node.Line, line)
		}
		if err != nil {
			p.faults = append(p.faults, &yamldoc.Error{Line: line, Message: key + ": " + err.Error()})
		}
	}
	slices.SortFunc(p.faults, func(a, b *yamldoc.Error) int { return cmp.Or(a.Line-b.Line, cmp.Compare(a.Message, b.Message)) })
	return p
}

// check returns the verdict on each key.
func (m manifest) check() map[string]error {
	unless := func(sound bool, fix string) error {
		if sound {
			return nil
		}
		return errors.New(fix)
	}
	return map[string]error{
		"apiVersion":           unless(m.APIVersion == apiVersion, "write "+apiVersion),
		"kind":                 unless(m.Kind == manifestKind, "write "+manifestKind),
		"metadata.id":          checkID(m.Metadata.ID),
		"metadata.version":     checkVersion(m.Metadata.Version),
		"metadata.description": unless(strings.TrimSpace(m.Metadata.Description) != "", "this is required; say what the agent does"),
		"compatibility.jeju":   checkRange(m.Compatibility.Jeju),
		"agent.manifest":       unless(filepath.IsLocal(m.Agent.Manifest), "give the path of the agent's manifest, relative to the package's root and inside it"),
	}
}

func pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("^(?:" + expression + ")$") })
}

const (
	number = `(0|[1-9][0-9]{0,17})`
	semver = number + `\.` + number + `\.` + number + `(?:-[0-9A-Za-z.-]{1,64})?(?:\+[0-9A-Za-z.-]{1,64})?`
)

var (
	idPattern      = pattern(`[a-z0-9][a-z0-9._-]*/[a-z0-9][a-z0-9._-]*`)
	versionPattern = pattern(semver)
	termPattern    = pattern(`(>=|<=|>|<|=|)v?` + semver)
	digestPattern  = pattern(digestPrefix + `[0-9a-f]{64}`)
)

func checkID(id string) error {
	if len(id) > 128 || !idPattern().MatchString(id) {
		return fmt.Errorf("%.140q is no package id; write namespace/name, in at most 128 lower-case letters, digits, ., _ and -", id)
	}
	return nil
}

func checkVersion(version string) error {
	if !versionPattern().MatchString(version) {
		return fmt.Errorf("%.80q is no version; write one such as 1.2.0, with no v and no leading zeros", version)
	}
	return nil
}

// checkRange requires every term to hold for [JejuVersion].
func checkRange(terms string) error {
	own := numbers(strings.Split(JejuVersion, "."))
	for term := range strings.FieldsSeq(terms) {
		match := termPattern().FindStringSubmatch(term)
		if match == nil {
			return fmt.Errorf("%.80q is no term; write terms such as >=0.6.0 <1.0.0, with a space only between them", term)
		}
		relation := [...]string{"<", "=", ">"}[slices.Compare(own, numbers(match[2:]))+1]
		if !strings.Contains(cmp.Or(match[1], "="), relation) {
			return fmt.Errorf("the package needs Jeju %s, and deputy reads the formats of %s; use another version of the package", term, JejuVersion)
		}
	}
	return nil
}

func numbers(digits []string) (parts []int64) {
	for _, text := range digits {
		n, _ := strconv.ParseInt(text, 10, 64)
		parts = append(parts, n)
	}
	return parts
}

// Init writes the package manifest for an agent's manifest, whose path starts at root, and returns
// the new file's path. A name or description that is left out is the agent's. It overwrites nothing.
func Init(root, agent string, metadata Metadata) (string, error) {
	m := manifest{APIVersion: apiVersion, Kind: manifestKind, Metadata: metadata}
	m.Compatibility.Jeju, m.Agent.Manifest = ">="+JejuVersion, filepath.Clean(agent)
	if relative, err := filepath.Rel(root, agent); err == nil && filepath.IsAbs(agent) {
		m.Agent.Manifest = relative
	}
	if err := cmp.Or(checkID(metadata.ID), checkVersion(metadata.Version), m.check()["agent.manifest"]); err != nil {
		return "", err
	}
	written, err := readYAML(filepath.Join(root, m.Agent.Manifest))
	if err != nil {
		return "", fmt.Errorf("%w; give --agent the path of the agent's manifest, starting at %s", err, root)
	}
	if kind := written.Member("kind").Text; kind != "Agent" {
		return "", fmt.Errorf("%s has kind %.40q; only a kind: Agent manifest can be packaged", agent, kind)
	}
	m.Metadata.Name = cmp.Or(metadata.Name, written.Member("metadata").Member("name").Text)
	m.Metadata.Description = strings.TrimSpace(cmp.Or(metadata.Description, written.Member("metadata").Member("description").Text))
	if m.Metadata.Description == "" {
		return "", errors.New("the agent has no description; give the package one with --description")
	}
	data, err := marshalYAML(m)
	if err != nil {
		return "", err
	}
	path := filepath.Join(root, ManifestName)
	if err = writeNew(path, data, 0o644); errors.Is(err, os.ErrExist) {
		return "", fmt.Errorf("%s exists already; edit it, or remove it first", path)
	}
	return path, err
}

func readYAML(path string) (yamldoc.Node, error) {
	data, err := new(filecache.Cache[[]byte]).File(path, slices.Clone)
	if err != nil {
		return yamldoc.Node{}, fmt.Errorf("%s cannot be read: %w", path, err)
	}
	root, fault := parseYAML(data)
	if fault != nil {
		return root, fmt.Errorf("%s:%d: %s", path, fault.Line, fault.Message)
	}
	return root, nil
}

func marshalYAML(value any) ([]byte, error) {
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err := cmp.Or(encoder.Encode(value), encoder.Close())
	return []byte(out.String()), err
}
