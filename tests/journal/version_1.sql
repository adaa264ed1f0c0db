-- A journal of format version 1, which every later release must open.
PRAGMA application_id = 1347637827;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE candidates (id INTEGER PRIMARY KEY, section INTEGER NOT NULL REFERENCES sections, fingerprint TEXT NOT NULL, params TEXT NOT NULL, UNIQUE (section, fingerprint));
INSERT INTO "candidates" VALUES(1,1,'3391e00e349777bf99dfe8ee1b2092b3/0','{"max_depth":1}');
CREATE TABLE draws (name TEXT PRIMARY KEY, record TEXT NOT NULL, checksum INTEGER NOT NULL);
CREATE TABLE results (candidate INTEGER NOT NULL REFERENCES candidates, fold INTEGER NOT NULL, record TEXT NOT NULL, checksum INTEGER NOT NULL, UNIQUE (candidate, fold));
INSERT INTO "results" VALUES(1,0,'{"candidate":0,"worker":"caller","started":1798905781.3944361,"finished":1798905781.401503,"cpu_seconds":0.003073837000000079,"fit_time":0.0009949450004569371,"score_time":0.000992181000583514,"scores":{"score":0.66},"confusion":"000000001100000005000000110000000800000010000000"}',2950890973);
INSERT INTO "results" VALUES(1,1,'{"candidate":0,"worker":"caller","started":1798905781.4020398,"finished":1798905781.4038444,"cpu_seconds":0.0017621789999999748,"fit_time":0.0006334659992717206,"score_time":0.0007029689995761146,"scores":{"score":0.66},"confusion":"000000001100000004000000100000000700000011000000"}',4181229237);
INSERT INTO "results" VALUES(1,2,'{"candidate":0,"worker":"caller","started":1798905781.403857,"finished":1798905781.405326,"cpu_seconds":0.0014696839999999156,"fit_time":0.00051582000014605,"score_time":0.0006371310000758967,"scores":{"score":0.66},"confusion":"000000001000000004000000110000000700000011000000"}',1976774388);
CREATE TABLE sections (id INTEGER PRIMARY KEY, fingerprint TEXT NOT NULL UNIQUE, about TEXT NOT NULL);
INSERT INTO "sections" VALUES(1,'37abb4c3a254a91718a482c72833546a','{"estimator":"832cd7adb757b14d2dcb031520832971","data":"d5a01b9739927b72828aec953899387a","scoring":"0ba1207e4c1c1a240a1f24b89faae913","settings":"96e7568cf3065f238e8dd5ef61bca4e2","versions":{"python":"3.11","parsearch":"0.1.0","sklearn":"1.9.1","numpy":"2.4.6","scipy":"1.17.1"},"folds":"8b5b14c991e71abb591d01dea982f638","started":"2027-01-02T16:03:01+00:00"}');
CREATE TABLE writer (id INTEGER PRIMARY KEY CHECK (id = 1), caller TEXT NOT NULL);
COMMIT;
