BEGIN TRANSACTION;
CREATE TABLE waiting (id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, minute JSON NOT NULL
);
INSERT INTO "waiting" VALUES(1,'["8a6c078358ca4941b396e49c2c554c3c", 0, "door", 1780315200, {"seconds_seen": 60.0, "faces": 12.0, "inward": 7.0, "outward": 5.0, "line_seconds": 60.0, "gender_doubt": 0.11518419503669253, "evidence_1": 3.0, "evidence_10": 9.0, "ages_female_20_29": 8.91, "ages_female_50_59": 0.03, "ages_male_20_29": 0.09000000000000008, "ages_male_50_59": 2.9699999999999998}]');
INSERT INTO "waiting" VALUES(2,'["8a6c078358ca4941b396e49c2c554c3c", 1, "door", 1780315260, {"seconds_seen": 60.0, "faces": 8.0, "inward": 5.0, "outward": 3.0, "line_seconds": 60.0, "gender_doubt": 0.07678946335779502, "evidence_1": 2.0, "evidence_10": 6.0, "ages_female_20_29": 5.94, "ages_female_50_59": 0.02, "ages_male_20_29": 0.06000000000000005, "ages_male_50_59": 1.98}]');
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('waiting',2);
COMMIT;
