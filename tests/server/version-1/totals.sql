BEGIN TRANSACTION;
CREATE TABLE softbio_cameras (name TEXT NOT NULL, box TEXT NOT NULL, reported DOUBLE NOT NULL, health JSON NOT NULL, PRIMARY KEY (name, box)
)
 WITHOUT ROWID

;
INSERT INTO "softbio_cameras" VALUES('door','box',1.79890639102559876444e+09,'{"state": "live", "frames_per_second": 15.0, "hints": []}');
CREATE TABLE softbio_minutes (start BIGINT NOT NULL, camera TEXT NOT NULL, seconds_seen DOUBLE NOT NULL, faces DOUBLE NOT NULL, too_small DOUBLE NOT NULL, inward DOUBLE NOT NULL, outward DOUBLE NOT NULL, line_seconds DOUBLE NOT NULL, zone_seconds DOUBLE NOT NULL, occupied_seconds DOUBLE NOT NULL, visits DOUBLE NOT NULL, visit_seconds DOUBLE NOT NULL, gender_doubt DOUBLE NOT NULL, evidence_0 DOUBLE NOT NULL, evidence_1 DOUBLE NOT NULL, evidence_2 DOUBLE NOT NULL, evidence_3 DOUBLE NOT NULL, evidence_4 DOUBLE NOT NULL, evidence_5 DOUBLE NOT NULL, evidence_6 DOUBLE NOT NULL, evidence_7 DOUBLE NOT NULL, evidence_8 DOUBLE NOT NULL, evidence_9 DOUBLE NOT NULL, evidence_10 DOUBLE NOT NULL, evidence_11 DOUBLE NOT NULL, ages_female_0_2 DOUBLE NOT NULL, ages_female_3_9 DOUBLE NOT NULL, ages_female_10_19 DOUBLE NOT NULL, ages_female_20_29 DOUBLE NOT NULL, ages_female_30_39 DOUBLE NOT NULL, ages_female_40_49 DOUBLE NOT NULL, ages_female_50_59 DOUBLE NOT NULL, ages_female_60_69 DOUBLE NOT NULL, ages_female_70_up DOUBLE NOT NULL, ages_male_0_2 DOUBLE NOT NULL, ages_male_3_9 DOUBLE NOT NULL, ages_male_10_19 DOUBLE NOT NULL, ages_male_20_29 DOUBLE NOT NULL, ages_male_30_39 DOUBLE NOT NULL, ages_male_40_49 DOUBLE NOT NULL, ages_male_50_59 DOUBLE NOT NULL, ages_male_60_69 DOUBLE NOT NULL, ages_male_70_up DOUBLE NOT NULL, peak_occupancy DOUBLE NOT NULL, PRIMARY KEY (start, camera)
)
 WITHOUT ROWID

;
INSERT INTO "softbio_minutes" VALUES(1780315200,'door',60.0,12.0,0.0,7.0,5.0,60.0,0.0,0.0,0.0,0.0,1.15184195036692527125e-01,0.0,3.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,9.0,0.0,0.0,0.0,0.0,8.91,0.0,0.0,0.03,0.0,0.0,0.0,0.0,0.0,9.0000000000000079936e-02,0.0,0.0,2.96999999999999975131e+00,0.0,0.0,0.0);
CREATE TABLE softbio_receipts (run TEXT NOT NULL, number BIGINT NOT NULL, PRIMARY KEY (run)
)
 WITHOUT ROWID

;
INSERT INTO "softbio_receipts" VALUES('8a6c078358ca4941b396e49c2c554c3c',0);
CREATE TABLE softbio_roll_ups (zone TEXT NOT NULL, every TEXT NOT NULL, start BIGINT NOT NULL, camera TEXT NOT NULL, seconds_seen DOUBLE NOT NULL, faces DOUBLE NOT NULL, too_small DOUBLE NOT NULL, inward DOUBLE NOT NULL, outward DOUBLE NOT NULL, line_seconds DOUBLE NOT NULL, zone_seconds DOUBLE NOT NULL, occupied_seconds DOUBLE NOT NULL, visits DOUBLE NOT NULL, visit_seconds DOUBLE NOT NULL, gender_doubt DOUBLE NOT NULL, evidence_0 DOUBLE NOT NULL, evidence_1 DOUBLE NOT NULL, evidence_2 DOUBLE NOT NULL, evidence_3 DOUBLE NOT NULL, evidence_4 DOUBLE NOT NULL, evidence_5 DOUBLE NOT NULL, evidence_6 DOUBLE NOT NULL, evidence_7 DOUBLE NOT NULL, evidence_8 DOUBLE NOT NULL, evidence_9 DOUBLE NOT NULL, evidence_10 DOUBLE NOT NULL, evidence_11 DOUBLE NOT NULL, ages_female_0_2 DOUBLE NOT NULL, ages_female_3_9 DOUBLE NOT NULL, ages_female_10_19 DOUBLE NOT NULL, ages_female_20_29 DOUBLE NOT NULL, ages_female_30_39 DOUBLE NOT NULL, ages_female_40_49 DOUBLE NOT NULL, ages_female_50_59 DOUBLE NOT NULL, ages_female_60_69 DOUBLE NOT NULL, ages_female_70_up DOUBLE NOT NULL, ages_male_0_2 DOUBLE NOT NULL, ages_male_3_9 DOUBLE NOT NULL, ages_male_10_19 DOUBLE NOT NULL, ages_male_20_29 DOUBLE NOT NULL, ages_male_30_39 DOUBLE NOT NULL, ages_male_40_49 DOUBLE NOT NULL, ages_male_50_59 DOUBLE NOT NULL, ages_male_60_69 DOUBLE NOT NULL, ages_male_70_up DOUBLE NOT NULL, peak_occupancy DOUBLE NOT NULL, PRIMARY KEY (zone, every, start, camera)
)
 WITHOUT ROWID

;
INSERT INTO "softbio_roll_ups" VALUES('Europe/Oslo','day',1780264800,'door',60.0,12.0,0.0,7.0,5.0,60.0,0.0,0.0,0.0,0.0,1.15184195036692527125e-01,0.0,3.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,9.0,0.0,0.0,0.0,0.0,8.91,0.0,0.0,0.03,0.0,0.0,0.0,0.0,0.0,9.0000000000000079936e-02,0.0,0.0,2.96999999999999975131e+00,0.0,0.0,0.0);
INSERT INTO "softbio_roll_ups" VALUES('Europe/Oslo','hour',1780315200,'door',60.0,12.0,0.0,7.0,5.0,60.0,0.0,0.0,0.0,0.0,1.15184195036692527125e-01,0.0,3.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,9.0,0.0,0.0,0.0,0.0,8.91,0.0,0.0,0.03,0.0,0.0,0.0,0.0,0.0,9.0000000000000079936e-02,0.0,0.0,2.96999999999999975131e+00,0.0,0.0,0.0);
CREATE TABLE softbio_version (version INTEGER NOT NULL, PRIMARY KEY (version)
)
 WITHOUT ROWID

;
INSERT INTO "softbio_version" VALUES(1);
CREATE TABLE softbio_zones (zone TEXT NOT NULL, PRIMARY KEY (zone)
)
 WITHOUT ROWID

;
INSERT INTO "softbio_zones" VALUES('Europe/Oslo');
CREATE INDEX softbio_traffic ON softbio_roll_ups (zone, every, start, camera, faces, seconds_seen);
COMMIT;
