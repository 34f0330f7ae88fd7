package profiles

import "strings"

// vocabulary is a set of space-separated words. As a constant it costs nothing at start-up.
type vocabulary string

// Verbs, by what they ask for.
const (
	// editVerbs always change files. editNounVerbs do too, but are as often nouns.
	editVerbs vocabulary = `add implement remove replace rewrite rename refactor migrate convert extract introduce
		enable disable simplify optimize optimise improve apply adjust modify extend integrate configure bump
		rework restructure reorganize consolidate deduplicate eliminate reduce increase translate expand revise
		reword clarify tighten harden shorten swap wrap move turn clean tidy strip expose prevent teach bring
		allow unify rebase regenerate`
	editNounVerbs vocabulary = `update delete change build upgrade port support set wire split drop edit patch
		install format cache store save record use switch speed sync revert scaffold log break handle address complete
		finish merge open land submit raise ship file`
	fixVerbs   vocabulary = `fix repair resolve correct solve`
	debugVerbs vocabulary = `debug diagnose troubleshoot reproduce bisect root-cause triage deflake`
	docsVerbs  vocabulary = `document proofread copyedit comment`
	planVerbs  vocabulary = `plan design architect propose outline sketch scope estimate devise brainstorm decompose
		spec decide weigh think break-down lay-out`
	reviewVerbs vocabulary = `review re-review code-review audit critique assess evaluate vet scrutinize scrutinise
		double-check sanity-check judge grade look-over poke-holes ptal spot`
	// checkVerbs ask for a review unless they only guard another request.
	checkVerbs vocabulary = `check verify confirm validate`
	// studyVerbs take their kind from what is studied: code, a change or a fault.
	studyVerbs vocabulary = `inspect explore understand map investigate survey find locate trace explain describe
		summarize summarise identify list search research look read examine analyze analyse study scan skim grep
		determine figure track walk tell show dig enumerate catalog catalogue count discover learn inventory
		compare report hunt see gather recon know`
	// lightVerbs say nothing themselves: "write a plan" and "write a test" differ by their object.
	lightVerbs vocabulary = `write create draft produce prepare make generate put give provide do perform conduct
		need want get take have come develop compile suggest recommend offer work carry`
	// mannerVerbs say how to go about a job or report on it.
	mannerVerbs vocabulary = `focus include return keep note flag point cite quote mention rank rate sort group order
		prioritize act consider pay be assume ignore skip follow start stop wait run rerun re-run reply respond answer
		state say highlight call cover limit stay treat remember ensure try commit push stage watch pick choose
		end output present mark label name`
	// pullRequestVerbs finish a pull request when that is their object.
	pullRequestVerbs vocabulary = `create open merge squash-merge finish finalize land submit raise ship file make put`
)

// Nouns, by the work that they stand for.
const (
	reviewNouns vocabulary = `review feedback critique opinion audit assessment verdict eyes once-over thoughts pass read`
	changeNouns vocabulary = `diff pr patch changeset changes staged uncommitted`
	flawNouns   vocabulary = `bug problem issue vulnerability flaw mistake regression correctness soundness safety
		security quality risk hole smell weakness injection gap concern inconsistency anti-pattern`
	planNouns vocabulary = `plan design spec specification architecture proposal roadmap strategy approach rfc
		breakdown steps options blueprint trade-offs tradeoffs milestones phases`
	surveyNouns vocabulary = `overview summary explanation tour walkthrough rundown inventory list map
		understanding exploration investigation inspection survey analysis recon context`
	docsNouns vocabulary = `doc documentation readme changelog guide tutorial docstring jsdoc godoc javadoc rustdoc
		tsdoc faq runbook how-to howto quickstart manual wiki glossary handbook adr release-notes manpage man-page
		doc-comment reference-manual`
	// docsParts name a piece of the docs when a docs noun stands before them.
	docsParts vocabulary = `entry section page comment example chapter paragraph typo wording update site file note`
	// faultWords say that something misbehaves.
	faultWords vocabulary = `bug fail failure broken broke break error crash panic hang deadlock leak flaky flake
		segfault exception traceback regression regress timeout mismatch glitch wrong incorrect incorrectly throw freeze stuck
		corrupt corruption intermittent intermittently race red twice duplicate unexpected unexpectedly 500 502
		nan undefined oom blank garbled stale slow slower die`
	// settled words say that the work mentioned is over.
	settled vocabulary = `fixed resolved done ready approved complete green pass passed passes`
	// choreNouns are what a "fix" tidies up without any diagnosis.
	choreNouns vocabulary = `finding comment feedback nit suggestion lint linter warning formatting style typo
		conflict todo indentation naming spelling review reviewer`
	// wholeWorkspace is what a ban must cover to mean "change nothing" and not "leave that part alone".
	wholeWorkspace vocabulary = `anything nothing any it them file code codebase repo yet the a or and change
		edit modify fix write touch commit make implement implementation apply just only yourself now please needed`
)

// Grammar.
const (
	determiners vocabulary = `the a an all any every each this that these those my our your its their some both`
	pronouns    vocabulary = `it them this that these those anything everything whatever what each`
	// phraseEnds end a noun phrase.
	phraseEnds vocabulary = `for of to in into on at from with without about against by as so and or but that which
		who when where how why what whether if once after before until unless while because under across between throughout
		using covering explaining describing showing including titled called named based now please first then afterwards ,`
	prepositions  vocabulary = `to in into at under as on from of throughout`
	particles     vocabulary = `up out together me us with through over at into down`
	questionWords vocabulary = `what where which who when why how`
	auxiliaries   vocabulary = `is are was were does do did has have had can could should would will must may might`
	// finiteVerbs show that a clause is a statement, even if it opens like a request: "Search returns nothing".
	finiteVerbs vocabulary = `is are was were has does did can should must will needs fails failed crashes hangs
		returns throws shows breaks broke keeps takes gives gets stopped looks seems panics freezes leaks times`
	conditions vocabulary = `if once when after before unless until while`
	negations  vocabulary = `not never no without avoid`
	// courtesies may come before a request without being part of it.
	courtesies vocabulary = `please pls kindly hi hey hello ok okay now first next then also finally just so and but
		help let lets afterwards only`
)

func (v vocabulary) has(word string) bool {
	for rest := string(v); word != ""; {
		i := strings.Index(rest, word)
		if i < 0 {
			break
		}
		start, end := len(v)-len(rest)+i, len(v)-len(rest)+i+len(word)
		if (start == 0 || v[start-1] <= ' ') && (end == len(v) || v[end] <= ' ') {
			return true
		}
		rest = rest[i+1:]
	}
	return false
}

// hasForm is has for any regular inflection of a listed word.
func (v vocabulary) hasForm(word string) bool {
	if v.has(word) {
		return true
	}
	if stem, ok := strings.CutSuffix(word, "ies"); ok {
		return v.has(stem + "y")
	}
	return v.hasStem(word, "s") || v.hasStem(word, "ing") || v.hasStem(word, "ed")
}

// hasStem reports whether word is a listed word with suffix added, as in "writing", "fixes" or "planner".
func (v vocabulary) hasStem(word, suffix string) bool {
	stem, ok := strings.CutSuffix(word, suffix)
	n := len(stem)
	if !ok || n < 2 {
		return false
	}
	if suffix == "s" {
		return v.has(stem) || stem[n-1] == 'e' && v.has(stem[:n-1])
	}
	return v.has(stem) || v.has(stem+"e") || stem[n-1] == stem[n-2] && v.has(stem[:n-1])
}

// hasVerb accepts the forms that can open a request: "review" and "reviewing", but not "reviewed".
func (v vocabulary) hasVerb(word string) bool {
	return v.has(word) || v.hasStem(word, "ing")
}

// first returns the first of words that is a form of a listed word, or "".
func (v vocabulary) first(words []string) string {
	for _, word := range words {
		if v.hasForm(word) {
			return word
		}
	}
	return ""
}
