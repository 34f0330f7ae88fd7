// Package tasks keeps tasks, attempts, messages, events and teams in SQLite,
// and allows only their legal transitions. It starts no process.
package tasks

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"sync"

	"github.com/pressly/goose/v3"
	"modernc.org/sqlite"
	sqlitelib "modernc.org/sqlite/lib"

	"deputy/migrations"
)

// ErrNotFound reports an unknown task or team.
var ErrNotFound = errors.New("not found")

// DB is the database, which only one process may have open. It is safe for concurrent use.
type DB struct {
	reads
	commits
	path string

	writing sync.Mutex
	writer  *pool
	synced  bool
}

// reads holds the queries that both a [DB] and a [Tx] can run.
type reads struct{ *pool }

// Tx is a transaction. Its reads see its own writes.
type Tx struct{ reads }

// Open opens the database at path, creating and migrating it as needed.
func Open(path string) (*DB, error) {
	if err := syncLog(path); err != nil {
		return nil, err
	}
	writer, err := openPool(path, 1, "_pragma=journal_mode(WAL)&_pragma=foreign_keys(1)&_pragma=synchronous(FULL)&_pragma=fullfsync(1)&_pragma=journal_size_limit(8000000)")
	if err != nil {
		return nil, err
	}
	reader, err := openPool(path, 4, "_pragma=query_only(1)&_pragma=cache_size(-512)")
	if err != nil {
		return nil, errors.Join(err, writer.db.Close())
	}
	db := &DB{reads: reads{reader}, path: path, writer: writer, synced: true}
	if err := migrate(writer.db); err != nil {
		db.Close()
		if trouble := db.Trouble(err); trouble != "" {
			return nil, errors.New(trouble)
		}
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	return db, nil
}

// syncLog finishes the work of a process that was killed between writing a commit and syncing it.
// SQLite shows such a commit as it is, so a repeated call would be acknowledged with nothing on disk.
func syncLog(path string) error {
	log, err := os.Open(path + "-wal")
	if err != nil {
		return nil //nolint:nilerr // an orderly exit leaves none, and SQLite reports one that it cannot read
	}
	return errors.Join(log.Sync(), log.Close())
}

func migrate(db *sql.DB) error {
	provider, err := goose.NewProvider(goose.DialectSQLite3, db, migrations.Files)
	if err != nil {
		return err
	}
	stored, known, err := provider.GetVersions(context.Background())
	switch {
	case err != nil:
		return err
	case stored > known:
		return tooNew(stored, known)
	case stored < known:
		_, err = provider.Up(context.Background())
	}
	return err
}

// Close closes the database.
func (db *DB) Close() {
	db.writing.Lock()
	defer db.writing.Unlock()
	db.db.Close()
	db.writer.db.Close()
}

// Trouble explains an error that comes from the disk or a damaged file, with
// the fix. For any other error it returns "".
func (db *DB) Trouble(err error) string {
	cause, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return ""
	}
	switch cause.Code() & 0xff {
	case sqlitelib.SQLITE_FULL, sqlitelib.SQLITE_IOERR, sqlitelib.SQLITE_CANTOPEN, sqlitelib.SQLITE_READONLY:
		return fmt.Sprintf("cannot write %s (%v); check that its disk has free space and is writable, then try again", db.path, cause)
	case sqlitelib.SQLITE_CORRUPT, sqlitelib.SQLITE_NOTADB:
		return damaged(db.path, cause.Error())
	}
	return ""
}

// Write runs change in a transaction that is on disk when Write returns.
func (db *DB) Write(change func(Tx) error) error { return db.transact(true, change) }

// Note is [DB.Write] without waiting for the disk. The change survives a crash
// of the process, but perhaps not of the machine.
func (db *DB) Note(change func(Tx) error) error { return db.transact(false, change) }

func (db *DB) transact(synced bool, change func(Tx) error) error {
	db.writing.Lock()
	defer db.writing.Unlock()
	if synced != db.synced {
		pragma := "PRAGMA synchronous = NORMAL"
		if synced {
			pragma = "PRAGMA synchronous = FULL"
		}
		// A pragma acts when it is compiled, so it cannot be a prepared statement.
		if _, err := db.writer.db.Exec(pragma); err != nil {
			return err
		}
		db.synced = synced
	}
	// The writer has one connection, so plain statements make a transaction and can stay prepared.
	if err := db.writer.exec("BEGIN IMMEDIATE"); err != nil {
		return err
	}
	open := true
	// A panic must end the transaction too, since the daemon outlives it.
	defer func() {
		if open {
			_ = db.writer.exec("ROLLBACK") // SQLite may have rolled back by itself
		}
	}()
	if err := change(Tx{reads{db.writer}}); err != nil {
		return err
	}
	if err := db.writer.exec("COMMIT"); err != nil {
		return err
	}
	open = false
	db.committed()
	return nil
}

// pool runs statements, preparing each once.
type pool struct {
	db       *sql.DB
	prepared sync.Map
}

func openPool(path string, size int, pragmas string) (*pool, error) {
	dsn := url.URL{Scheme: "file", Path: path, RawQuery: "_pragma=busy_timeout(5000)&" + pragmas}
	db, err := sql.Open("sqlite", dsn.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	return &pool{db: db}, nil
}

func (p *pool) prepare(query string) (*sql.Stmt, error) {
	if statement, ok := p.prepared.Load(query); ok {
		return statement.(*sql.Stmt), nil
	}
	statement, err := p.db.Prepare(query)
	if err == nil {
		p.prepared.Store(query, statement)
	}
	return statement, err
}

func (p *pool) exec(query string, args ...any) error {
	_, err := p.insert(query, args...)
	return err
}

// insert returns the id of the last row that was added.
func (p *pool) insert(query string, args ...any) (int64, error) {
	statement, err := p.prepare(query)
	if err != nil {
		return 0, err
	}
	result, err := statement.Exec(args...)
	if err != nil {
		return 0, err
	}
	return result.LastInsertId()
}

// each calls visit for every row until it returns false.
func (p *pool) each(visit func(*sql.Rows) (bool, error), query string, args ...any) error {
	statement, err := p.prepare(query)
	if err != nil {
		return err
	}
	rows, err := statement.Query(args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if more, err := visit(rows); err != nil || !more {
			return err
		}
	}
	return rows.Err()
}

func all[T any](p *pool, scan func(*sql.Rows) (T, error), query string, args ...any) ([]T, error) {
	var found []T
	err := p.each(func(rows *sql.Rows) (bool, error) {
		value, err := scan(rows)
		found = append(found, value)
		return true, err
	}, query, args...)
	return found, err
}

// one returns the only row, or [ErrNotFound].
func one[T any](p *pool, scan func(*sql.Rows) (T, error), query string, args ...any) (T, error) {
	found, err := all(p, scan, query, args...)
	if err == nil && len(found) > 0 {
		return found[0], nil
	}
	if err == nil {
		err = ErrNotFound
	}
	var none T
	return none, err
}

func scanValue[T any](rows *sql.Rows) (T, error) {
	var value T
	err := rows.Scan(&value)
	return value, err
}
