-- WITHOUT ROWID, which drizzle-kit cannot express, saves one billed write for each row.
CREATE TABLE `claims` (
	`key` text PRIMARY KEY NOT NULL,
	`hint_key` text NOT NULL,
	`session_id` text NOT NULL,
	`at` integer NOT NULL
) WITHOUT ROWID;
--> statement-breakpoint
CREATE INDEX `claims_at` ON `claims` (`at`);--> statement-breakpoint
CREATE TABLE `hints` (
	`order` integer PRIMARY KEY NOT NULL,
	`key` text NOT NULL,
	`tenant` text NOT NULL,
	`agent` text NOT NULL,
	`session_id` text NOT NULL,
	`profile` text NOT NULL,
	`turn_id` text NOT NULL,
	`deliveries` integer DEFAULT 0 NOT NULL,
	`deliver_at` integer DEFAULT 0
);
--> statement-breakpoint
CREATE UNIQUE INDEX `hints_key_unique` ON `hints` (`key`);
