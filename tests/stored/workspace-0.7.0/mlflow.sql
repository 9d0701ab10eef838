BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('f4a9b2c7d1e6');
CREATE TABLE "assessments" (
	assessment_id VARCHAR(50) NOT NULL, 
	trace_id VARCHAR(50) NOT NULL, 
	name VARCHAR(250) NOT NULL, 
	assessment_type VARCHAR(20) NOT NULL, 
	value TEXT NOT NULL, 
	error TEXT, 
	created_timestamp BIGINT NOT NULL, 
	last_updated_timestamp BIGINT NOT NULL, 
	source_type VARCHAR(50) NOT NULL, 
	source_id VARCHAR(250), 
	run_id VARCHAR(32), 
	span_id VARCHAR(50), 
	rationale TEXT, 
	overrides VARCHAR(50), 
	valid BOOLEAN NOT NULL, 
	assessment_metadata TEXT, 
	experiment_id INTEGER, 
	trace_timestamp_ms BIGINT, 
	aggregate_value FLOAT, 
	is_numeric_value BOOLEAN DEFAULT 0 NOT NULL, 
	CONSTRAINT assessments_pk PRIMARY KEY (assessment_id), 
	CONSTRAINT fk_assessments_trace_id FOREIGN KEY(trace_id) REFERENCES trace_info (request_id) ON DELETE CASCADE
);
CREATE TABLE budget_policies (
	budget_policy_id VARCHAR(36) NOT NULL, 
	budget_unit VARCHAR(32) NOT NULL, 
	budget_amount FLOAT NOT NULL, 
	duration_unit VARCHAR(32) NOT NULL, 
	duration_value INTEGER NOT NULL, 
	target_scope VARCHAR(32) NOT NULL, 
	budget_action VARCHAR(32) NOT NULL, 
	created_by VARCHAR(255), 
	created_at BIGINT NOT NULL, 
	last_updated_by VARCHAR(255), 
	last_updated_at BIGINT NOT NULL, 
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, target_value VARCHAR(255), 
	CONSTRAINT budget_policies_pk PRIMARY KEY (budget_policy_id)
);
CREATE TABLE "datasets" (
	dataset_uuid VARCHAR(36) NOT NULL, 
	experiment_id INTEGER NOT NULL, 
	name VARCHAR(500) NOT NULL, 
	digest VARCHAR(36) NOT NULL, 
	dataset_source_type VARCHAR(36) NOT NULL, 
	dataset_source TEXT NOT NULL, 
	dataset_schema TEXT, 
	dataset_profile TEXT, 
	CONSTRAINT dataset_pk PRIMARY KEY (experiment_id, name, digest), 
	CONSTRAINT fk_datasets_experiment_id_experiments FOREIGN KEY(experiment_id) REFERENCES experiments (experiment_id) ON DELETE CASCADE
);
CREATE TABLE endpoint_bindings (
	endpoint_id VARCHAR(36) NOT NULL, 
	resource_type VARCHAR(50) NOT NULL, 
	resource_id VARCHAR(255) NOT NULL, 
	created_at BIGINT NOT NULL, 
	created_by VARCHAR(255), 
	last_updated_at BIGINT NOT NULL, 
	last_updated_by VARCHAR(255), display_name VARCHAR(255), 
	CONSTRAINT endpoint_bindings_pk PRIMARY KEY (endpoint_id, resource_type, resource_id), 
	CONSTRAINT fk_endpoint_bindings_endpoint_id FOREIGN KEY(endpoint_id) REFERENCES endpoints (endpoint_id) ON DELETE CASCADE
);
CREATE TABLE endpoint_model_mappings (
	mapping_id VARCHAR(36) NOT NULL, 
	endpoint_id VARCHAR(36) NOT NULL, 
	model_definition_id VARCHAR(36) NOT NULL, 
	weight FLOAT NOT NULL, 
	created_by VARCHAR(255), 
	created_at BIGINT NOT NULL, linkage_type VARCHAR(64) DEFAULT 'PRIMARY' NOT NULL, fallback_order INTEGER, 
	CONSTRAINT endpoint_model_mappings_pk PRIMARY KEY (mapping_id), 
	CONSTRAINT fk_endpoint_model_mappings_endpoint_id FOREIGN KEY(endpoint_id) REFERENCES endpoints (endpoint_id) ON DELETE CASCADE, 
	CONSTRAINT fk_endpoint_model_mappings_model_definition_id FOREIGN KEY(model_definition_id) REFERENCES model_definitions (model_definition_id)
);
CREATE TABLE endpoint_tags (
	"key" VARCHAR(250) NOT NULL, 
	value VARCHAR(5000), 
	endpoint_id VARCHAR(36) NOT NULL, 
	CONSTRAINT endpoint_tag_pk PRIMARY KEY ("key", endpoint_id), 
	CONSTRAINT fk_endpoint_tags_endpoint_id FOREIGN KEY(endpoint_id) REFERENCES endpoints (endpoint_id) ON DELETE CASCADE
);
CREATE TABLE "endpoints" (
	endpoint_id VARCHAR(36) NOT NULL, 
	name VARCHAR(255), 
	created_by VARCHAR(255), 
	created_at BIGINT NOT NULL, 
	last_updated_by VARCHAR(255), 
	last_updated_at BIGINT NOT NULL, 
	routing_strategy VARCHAR(64), 
	fallback_config_json TEXT, 
	experiment_id INTEGER, 
	usage_tracking BOOLEAN DEFAULT '0' NOT NULL, 
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, 
	CONSTRAINT endpoints_pk PRIMARY KEY (endpoint_id), 
	CONSTRAINT fk_endpoints_experiment_id FOREIGN KEY(experiment_id) REFERENCES experiments (experiment_id) ON DELETE SET NULL, 
	CONSTRAINT uq_endpoints_workspace_name UNIQUE (workspace, name)
);
CREATE TABLE entity_associations (
	association_id VARCHAR(36) NOT NULL, 
	source_type VARCHAR(36) NOT NULL, 
	source_id VARCHAR(36) NOT NULL, 
	destination_type VARCHAR(36) NOT NULL, 
	destination_id VARCHAR(36) NOT NULL, 
	created_time BIGINT, 
	CONSTRAINT entity_associations_pk PRIMARY KEY (source_type, source_id, destination_type, destination_id)
);
CREATE TABLE "evaluation_dataset_records" (
	dataset_record_id VARCHAR(36) NOT NULL, 
	dataset_id VARCHAR(36) NOT NULL, 
	inputs JSON NOT NULL, 
	expectations JSON, 
	tags JSON, 
	source JSON, 
	source_id VARCHAR(36), 
	source_type VARCHAR(255), 
	created_time BIGINT, 
	last_update_time BIGINT, 
	created_by VARCHAR(255), 
	last_updated_by VARCHAR(255), 
	input_hash VARCHAR(64) NOT NULL, outputs JSON, 
	CONSTRAINT evaluation_dataset_records_pk PRIMARY KEY (dataset_record_id), 
	CONSTRAINT fk_evaluation_dataset_records_dataset_id FOREIGN KEY(dataset_id) REFERENCES evaluation_datasets (dataset_id) ON DELETE CASCADE, 
	CONSTRAINT unique_dataset_input UNIQUE (dataset_id, input_hash)
);
CREATE TABLE evaluation_dataset_tags (
	dataset_id VARCHAR(36) NOT NULL, 
	"key" VARCHAR(255) NOT NULL, 
	value VARCHAR(5000), 
	CONSTRAINT evaluation_dataset_tags_pk PRIMARY KEY (dataset_id, "key"), 
	CONSTRAINT fk_evaluation_dataset_tags_dataset_id FOREIGN KEY(dataset_id) REFERENCES evaluation_datasets (dataset_id) ON DELETE CASCADE
);
CREATE TABLE "evaluation_datasets" (
	dataset_id VARCHAR(36) NOT NULL, 
	name VARCHAR(255) NOT NULL, 
	schema TEXT, 
	profile TEXT, 
	digest VARCHAR(64), 
	created_time BIGINT, 
	last_update_time BIGINT, 
	created_by VARCHAR(255), 
	last_updated_by VARCHAR(255), 
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, 
	CONSTRAINT evaluation_datasets_pk PRIMARY KEY (dataset_id)
);
CREATE TABLE "experiment_tags" (
	"key" VARCHAR(250) NOT NULL, 
	value TEXT, 
	experiment_id INTEGER NOT NULL, 
	CONSTRAINT experiment_tag_pk PRIMARY KEY ("key", experiment_id), 
	FOREIGN KEY(experiment_id) REFERENCES experiments (experiment_id)
);
CREATE TABLE "experiments" (
	experiment_id INTEGER NOT NULL, 
	name VARCHAR(256) NOT NULL, 
	artifact_location VARCHAR(256), 
	lifecycle_stage VARCHAR(32), 
	creation_time BIGINT, 
	last_update_time BIGINT, 
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, 
	CONSTRAINT experiment_pk PRIMARY KEY (experiment_id), 
	CONSTRAINT experiments_lifecycle_stage CHECK (lifecycle_stage IN ('active', 'deleted')), 
	CONSTRAINT uq_experiments_workspace_name UNIQUE (workspace, name)
);
INSERT INTO "experiments" VALUES(0,'Default','/stored-project/arena/experiments/sales/mlruns/0','active',1798768996701,1798768996701,'default');
INSERT INTO "experiments" VALUES(1,'sales','file:///stored-project/arena/mlflow/sales','active',1798768996755,1798768996755,'default');
INSERT INTO "experiments" VALUES(2,'reviews','file:///stored-project/arena/mlflow/reviews','active',1798769020742,1798769020742,'default');
CREATE TABLE guardrail_configs (
	endpoint_id VARCHAR(36) NOT NULL, 
	guardrail_id VARCHAR(36) NOT NULL, 
	execution_order INTEGER, 
	created_by VARCHAR(255), 
	created_at BIGINT NOT NULL, 
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, 
	CONSTRAINT guardrail_configs_pk PRIMARY KEY (endpoint_id, guardrail_id), 
	CONSTRAINT fk_guardrail_configs_endpoint_id FOREIGN KEY(endpoint_id) REFERENCES endpoints (endpoint_id) ON DELETE CASCADE, 
	CONSTRAINT fk_guardrail_configs_guardrail_id FOREIGN KEY(guardrail_id) REFERENCES guardrails (guardrail_id) ON DELETE CASCADE
);
CREATE TABLE guardrails (
	guardrail_id VARCHAR(36) NOT NULL, 
	name VARCHAR(255) NOT NULL, 
	scorer_id VARCHAR(36) NOT NULL, 
	scorer_version INTEGER NOT NULL, 
	stage VARCHAR(32) NOT NULL, 
	action VARCHAR(32) NOT NULL, 
	action_endpoint_id VARCHAR(36), 
	created_by VARCHAR(255), 
	created_at BIGINT NOT NULL, 
	last_updated_by VARCHAR(255), 
	last_updated_at BIGINT NOT NULL, 
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, 
	CONSTRAINT guardrails_pk PRIMARY KEY (guardrail_id), 
	CONSTRAINT fk_guardrails_scorer_version FOREIGN KEY(scorer_id, scorer_version) REFERENCES scorer_versions (scorer_id, scorer_version), 
	CONSTRAINT fk_guardrails_action_endpoint_id FOREIGN KEY(action_endpoint_id) REFERENCES endpoints (endpoint_id) ON DELETE SET NULL
);
CREATE TABLE input_tags (
	input_uuid VARCHAR(36) NOT NULL, 
	name VARCHAR(255) NOT NULL, 
	value VARCHAR(500) NOT NULL, 
	CONSTRAINT input_tags_pk PRIMARY KEY (input_uuid, name)
);
CREATE TABLE inputs (
	input_uuid VARCHAR(36) NOT NULL, 
	source_type VARCHAR(36) NOT NULL, 
	source_id VARCHAR(36) NOT NULL, 
	destination_type VARCHAR(36) NOT NULL, 
	destination_id VARCHAR(36) NOT NULL, step BIGINT DEFAULT '0' NOT NULL, 
	CONSTRAINT inputs_pk PRIMARY KEY (source_type, source_id, destination_type, destination_id)
);
INSERT INTO "inputs" VALUES('f43f8a7381c546a7bb21f2e7955a91d3','RUN_OUTPUT','7b56167bd6664e0f9e0970cde49d783c','MODEL_OUTPUT','m-726aa6ee54bc479c9a372eb3ba856a6e',0);
INSERT INTO "inputs" VALUES('58483ada77ce4726a326969b538ab070','RUN_OUTPUT','ddf5d105bdd44554a20256e6f000561a','MODEL_OUTPUT','m-3183ee8fa8c64daca6115abed69185a2',0);
CREATE TABLE issue_categories (
	issue_id VARCHAR(36) NOT NULL, 
	category_hash VARCHAR(64) NOT NULL, 
	category TEXT NOT NULL, 
	CONSTRAINT issue_categories_pk PRIMARY KEY (issue_id, category_hash), 
	CONSTRAINT fk_issue_categories_issue_id FOREIGN KEY(issue_id) REFERENCES issues (issue_id) ON DELETE CASCADE
);
CREATE TABLE issues (
	issue_id VARCHAR(36) NOT NULL, 
	experiment_id INTEGER NOT NULL, 
	name VARCHAR(250) NOT NULL, 
	description TEXT NOT NULL, 
	status VARCHAR(50) NOT NULL, 
	severity VARCHAR(50), 
	root_causes TEXT, 
	source_run_id VARCHAR(32), 
	categories TEXT, 
	created_timestamp BIGINT NOT NULL, 
	last_updated_timestamp BIGINT NOT NULL, 
	created_by VARCHAR(255), last_seen_timestamp BIGINT, last_updated_by VARCHAR(255), metadata TEXT, 
	CONSTRAINT issues_pk PRIMARY KEY (issue_id), 
	CONSTRAINT fk_issues_experiment_id FOREIGN KEY(experiment_id) REFERENCES experiments (experiment_id) ON DELETE CASCADE, 
	CONSTRAINT fk_issues_source_run_id FOREIGN KEY(source_run_id) REFERENCES runs (run_uuid) ON DELETE SET NULL
);
CREATE TABLE job_locks (
	lock_key VARCHAR(255) NOT NULL, 
	job_id VARCHAR(36) NOT NULL, 
	acquired_at BIGINT NOT NULL, 
	CONSTRAINT job_locks_pk PRIMARY KEY (lock_key), 
	CONSTRAINT fk_job_locks_job_id FOREIGN KEY(job_id) REFERENCES jobs (id) ON DELETE CASCADE
);
CREATE TABLE "jobs" (
	id VARCHAR(36) NOT NULL, 
	creation_time BIGINT NOT NULL, 
	job_name VARCHAR(500) NOT NULL, 
	params TEXT NOT NULL, 
	timeout FLOAT, 
	status INTEGER NOT NULL, 
	result TEXT, 
	retry_count INTEGER NOT NULL, 
	last_update_time BIGINT NOT NULL, 
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, status_details JSON, creator VARCHAR(255), executor_backend VARCHAR(255), lease_expires_at BIGINT, status_message TEXT, progress JSON, progress_updated_at BIGINT, token_hash VARCHAR(64), scoped_permissions JSON, next_attempt_at BIGINT, 
	CONSTRAINT jobs_pk PRIMARY KEY (id)
);
CREATE TABLE label_schemas (
	schema_id VARCHAR(36) NOT NULL, 
	experiment_id INTEGER NOT NULL, 
	name VARCHAR(250) NOT NULL, 
	type VARCHAR(16) NOT NULL, 
	instruction TEXT, 
	enable_comment BOOLEAN DEFAULT '0' NOT NULL, 
	input_type VARCHAR(32) NOT NULL, 
	input_config TEXT NOT NULL, 
	created_by VARCHAR(255), 
	created_time BIGINT NOT NULL, 
	last_update_time BIGINT NOT NULL, 
	is_default BOOLEAN DEFAULT 0 NOT NULL, 
	CONSTRAINT label_schemas_pk PRIMARY KEY (schema_id), 
	CONSTRAINT fk_label_schemas_experiment_id FOREIGN KEY(experiment_id) REFERENCES experiments (experiment_id) ON DELETE CASCADE, 
	CONSTRAINT uq_label_schemas_exp_name UNIQUE (experiment_id, name)
);
CREATE TABLE "latest_metrics" (
	"key" VARCHAR(250) NOT NULL, 
	value FLOAT NOT NULL, 
	timestamp BIGINT, 
	step BIGINT NOT NULL, 
	is_nan BOOLEAN NOT NULL, 
	run_uuid VARCHAR(32) NOT NULL, 
	CONSTRAINT latest_metric_pk PRIMARY KEY ("key", run_uuid), 
	FOREIGN KEY(run_uuid) REFERENCES runs (run_uuid), 
	CHECK (is_nan IN (0, 1))
);
INSERT INTO "latest_metrics" VALUES('parameters',0.0,1798768996851,0,0,'1a85bf39b8d14484bf5be50bb6cf6628');
INSERT INTO "latest_metrics" VALUES('latency_ms',5.93063999986043199896e-01,1798768996851,0,0,'1a85bf39b8d14484bf5be50bb6cf6628');
INSERT INTO "latest_metrics" VALUES('fit_seconds',2.12192535400390625e-05,1798768996851,0,0,'1a85bf39b8d14484bf5be50bb6cf6628');
INSERT INTO "latest_metrics" VALUES('cpu_seconds',1.51455099999999731608e-02,1798768996851,0,0,'1a85bf39b8d14484bf5be50bb6cf6628');
INSERT INTO "latest_metrics" VALUES('validation_mase',2.30819002010879215092e+00,1798768996851,0,0,'1a85bf39b8d14484bf5be50bb6cf6628');
INSERT INTO "latest_metrics" VALUES('validation_rmse',8.3433738020059962535e+01,1798768996851,0,0,'1a85bf39b8d14484bf5be50bb6cf6628');
INSERT INTO "latest_metrics" VALUES('validation_mae',5.48886666666666585018e+01,1798768996851,0,0,'1a85bf39b8d14484bf5be50bb6cf6628');
INSERT INTO "latest_metrics" VALUES('validation_smape',1.04116318253458288727e+01,1798768996851,0,0,'1a85bf39b8d14484bf5be50bb6cf6628');
INSERT INTO "latest_metrics" VALUES('validation_wql',7.43691165976739232412e-02,1798768996851,0,0,'1a85bf39b8d14484bf5be50bb6cf6628');
INSERT INTO "latest_metrics" VALUES('validation_wape',1.00895935021120819463e-01,1798768996851,0,0,'1a85bf39b8d14484bf5be50bb6cf6628');
INSERT INTO "latest_metrics" VALUES('validation_rmsse',2.63638899430795925482e+00,1798768996851,0,0,'1a85bf39b8d14484bf5be50bb6cf6628');
INSERT INTO "latest_metrics" VALUES('validation_bias',2.99012645538904262444e-04,1798768996851,0,0,'1a85bf39b8d14484bf5be50bb6cf6628');
INSERT INTO "latest_metrics" VALUES('validation_coverage',0.8,1798768996851,0,0,'1a85bf39b8d14484bf5be50bb6cf6628');
INSERT INTO "latest_metrics" VALUES('parameters',0.0,1798768996908,0,0,'64b171f2676c46558235b77bdc5d99df');
INSERT INTO "latest_metrics" VALUES('latency_ms',4.46806000127253355458e-01,1798768996908,0,0,'64b171f2676c46558235b77bdc5d99df');
INSERT INTO "latest_metrics" VALUES('fit_seconds',1.93119049072265625e-05,1798768996908,0,0,'64b171f2676c46558235b77bdc5d99df');
INSERT INTO "latest_metrics" VALUES('cpu_seconds',1.3280863999999947822e-02,1798768996908,0,0,'64b171f2676c46558235b77bdc5d99df');
INSERT INTO "latest_metrics" VALUES('validation_mase',1.11628457561370098005e+00,1798768996908,0,0,'64b171f2676c46558235b77bdc5d99df');
INSERT INTO "latest_metrics" VALUES('validation_rmse',3.74305468835281516257e+01,1798768996908,0,0,'64b171f2676c46558235b77bdc5d99df');
INSERT INTO "latest_metrics" VALUES('validation_mae',2.84699999999999882049e+01,1798768996908,0,0,'64b171f2676c46558235b77bdc5d99df');
INSERT INTO "latest_metrics" VALUES('validation_smape',5.1229479300209064263e+00,1798768996908,0,0,'64b171f2676c46558235b77bdc5d99df');
INSERT INTO "latest_metrics" VALUES('validation_wql',3.34103108222302686014e-02,1798768996908,0,0,'64b171f2676c46558235b77bdc5d99df');
INSERT INTO "latest_metrics" VALUES('validation_wape',5.23333402776160611091e-02,1798768996908,0,0,'64b171f2676c46558235b77bdc5d99df');
INSERT INTO "latest_metrics" VALUES('validation_rmsse',1.10751212708853663535e+00,1798768996908,0,0,'64b171f2676c46558235b77bdc5d99df');
INSERT INTO "latest_metrics" VALUES('validation_bias',-5.23333402776160611091e-02,1798768996908,0,0,'64b171f2676c46558235b77bdc5d99df');
INSERT INTO "latest_metrics" VALUES('validation_coverage',8.66666666666666696272e-01,1798768996908,0,0,'64b171f2676c46558235b77bdc5d99df');
INSERT INTO "latest_metrics" VALUES('parameters',0.0,1798768996931,0,0,'3a0ee67d78f34ed48f7d94f695c31ba8');
INSERT INTO "latest_metrics" VALUES('latency_ms',4.22383000000081665348e+00,1798768996931,0,0,'3a0ee67d78f34ed48f7d94f695c31ba8');
INSERT INTO "latest_metrics" VALUES('fit_seconds',3.24329495429992675781e+00,1798768996931,0,0,'3a0ee67d78f34ed48f7d94f695c31ba8');
INSERT INTO "latest_metrics" VALUES('cpu_seconds',2.59364329200000032216e+00,1798768996931,0,0,'3a0ee67d78f34ed48f7d94f695c31ba8');
INSERT INTO "latest_metrics" VALUES('validation_mase',4.42941361242350173377e-01,1798768996931,0,0,'3a0ee67d78f34ed48f7d94f695c31ba8');
INSERT INTO "latest_metrics" VALUES('validation_rmse',1.46155081792743786191e+01,1798768996931,0,0,'3a0ee67d78f34ed48f7d94f695c31ba8');
INSERT INTO "latest_metrics" VALUES('validation_mae',1.00115585773115789436e+01,1798768996931,0,0,'3a0ee67d78f34ed48f7d94f695c31ba8');
INSERT INTO "latest_metrics" VALUES('validation_smape',2.03831540464656413291e+00,1798768996931,0,0,'3a0ee67d78f34ed48f7d94f695c31ba8');
INSERT INTO "latest_metrics" VALUES('validation_wql',1.43907541500434606879e-02,1798768996931,0,0,'3a0ee67d78f34ed48f7d94f695c31ba8');
INSERT INTO "latest_metrics" VALUES('validation_wape',1.84031718207141835319e-02,1798768996931,0,0,'3a0ee67d78f34ed48f7d94f695c31ba8');
INSERT INTO "latest_metrics" VALUES('validation_rmsse',5.08712532126519345609e-01,1798768996931,0,0,'3a0ee67d78f34ed48f7d94f695c31ba8');
INSERT INTO "latest_metrics" VALUES('validation_bias',-5.74810197037463593144e-03,1798768996931,0,0,'3a0ee67d78f34ed48f7d94f695c31ba8');
INSERT INTO "latest_metrics" VALUES('validation_coverage',0.8,1798768996931,0,0,'3a0ee67d78f34ed48f7d94f695c31ba8');
INSERT INTO "latest_metrics" VALUES('test_mase',4.55160116748722864965e-01,1798768999167,0,0,'3a0ee67d78f34ed48f7d94f695c31ba8');
INSERT INTO "latest_metrics" VALUES('test_rmse',2.02348359716585264318e+01,1798768999167,0,0,'3a0ee67d78f34ed48f7d94f695c31ba8');
INSERT INTO "latest_metrics" VALUES('test_mae',1.30944424620630694988e+01,1798768999167,0,0,'3a0ee67d78f34ed48f7d94f695c31ba8');
INSERT INTO "latest_metrics" VALUES('test_smape',2.02455469515973618399e+00,1798768999167,0,0,'3a0ee67d78f34ed48f7d94f695c31ba8');
INSERT INTO "latest_metrics" VALUES('test_wql',1.76546216395796484732e-02,1798768999167,0,0,'3a0ee67d78f34ed48f7d94f695c31ba8');
INSERT INTO "latest_metrics" VALUES('test_wape',2.32279662872738636159e-02,1798768999167,0,0,'3a0ee67d78f34ed48f7d94f695c31ba8');
INSERT INTO "latest_metrics" VALUES('test_rmsse',5.25270203091848353338e-01,1798768999167,0,0,'3a0ee67d78f34ed48f7d94f695c31ba8');
INSERT INTO "latest_metrics" VALUES('test_bias',4.74687367893120940737e-03,1798768999167,0,0,'3a0ee67d78f34ed48f7d94f695c31ba8');
INSERT INTO "latest_metrics" VALUES('test_coverage',8.2142857142857139685e-01,1798768999167,0,0,'3a0ee67d78f34ed48f7d94f695c31ba8');
INSERT INTO "latest_metrics" VALUES('test_mase',0.932562680933184,1798768999178,0,0,'64b171f2676c46558235b77bdc5d99df');
INSERT INTO "latest_metrics" VALUES('test_rmse',2.76862973456958592075e+01,1798768999178,0,0,'64b171f2676c46558235b77bdc5d99df');
INSERT INTO "latest_metrics" VALUES('test_mae',2.14946428571428533866e+01,1798768999178,0,0,'64b171f2676c46558235b77bdc5d99df');
INSERT INTO "latest_metrics" VALUES('test_smape',4.19057383952530315696e+00,1798768999178,0,0,'64b171f2676c46558235b77bdc5d99df');
INSERT INTO "latest_metrics" VALUES('test_wql',2.56482815183230877797e-02,1798768999178,0,0,'64b171f2676c46558235b77bdc5d99df');
INSERT INTO "latest_metrics" VALUES('test_wape',3.81289116424162466412e-02,1798768999178,0,0,'64b171f2676c46558235b77bdc5d99df');
INSERT INTO "latest_metrics" VALUES('test_rmsse',9.40099882978673861977e-01,1798768999178,0,0,'64b171f2676c46558235b77bdc5d99df');
INSERT INTO "latest_metrics" VALUES('test_bias',-3.81289116424162466412e-02,1798768999178,0,0,'64b171f2676c46558235b77bdc5d99df');
INSERT INTO "latest_metrics" VALUES('test_coverage',8.2142857142857139685e-01,1798768999178,0,0,'64b171f2676c46558235b77bdc5d99df');
INSERT INTO "latest_metrics" VALUES('test_mase',2.44998210444557917853e+00,1798768999191,0,0,'1a85bf39b8d14484bf5be50bb6cf6628');
INSERT INTO "latest_metrics" VALUES('test_rmse',8.13067976643316541168e+01,1798768999191,0,0,'1a85bf39b8d14484bf5be50bb6cf6628');
INSERT INTO "latest_metrics" VALUES('test_mae',5.75453571428571279949e+01,1798768999191,0,0,'1a85bf39b8d14484bf5be50bb6cf6628');
INSERT INTO "latest_metrics" VALUES('test_smape',1.06518361276644419883e+01,1798768999191,0,0,'1a85bf39b8d14484bf5be50bb6cf6628');
INSERT INTO "latest_metrics" VALUES('test_wql',7.11112325470165257401e-02,1798768999191,0,0,'1a85bf39b8d14484bf5be50bb6cf6628');
INSERT INTO "latest_metrics" VALUES('test_wape',1.02078543594045056952e-01,1798768999191,0,0,'1a85bf39b8d14484bf5be50bb6cf6628');
INSERT INTO "latest_metrics" VALUES('test_rmsse',2.65907903911679710518e+00,1798768999191,0,0,'1a85bf39b8d14484bf5be50bb6cf6628');
INSERT INTO "latest_metrics" VALUES('test_bias',-1.07364071712889828924e-02,1798768999191,0,0,'1a85bf39b8d14484bf5be50bb6cf6628');
INSERT INTO "latest_metrics" VALUES('test_coverage',8.2142857142857139685e-01,1798768999191,0,0,'1a85bf39b8d14484bf5be50bb6cf6628');
INSERT INTO "latest_metrics" VALUES('validation_mase',4.42941361242350173377e-01,1798769000700,0,0,'7b56167bd6664e0f9e0970cde49d783c');
INSERT INTO "latest_metrics" VALUES('validation_rmse',1.46155081792743786191e+01,1798769000700,0,0,'7b56167bd6664e0f9e0970cde49d783c');
INSERT INTO "latest_metrics" VALUES('validation_mae',1.00115585773115789436e+01,1798769000700,0,0,'7b56167bd6664e0f9e0970cde49d783c');
INSERT INTO "latest_metrics" VALUES('validation_smape',2.03831540464656413291e+00,1798769000700,0,0,'7b56167bd6664e0f9e0970cde49d783c');
INSERT INTO "latest_metrics" VALUES('validation_wql',1.43907541500434606879e-02,1798769000700,0,0,'7b56167bd6664e0f9e0970cde49d783c');
INSERT INTO "latest_metrics" VALUES('validation_wape',1.84031718207141835319e-02,1798769000700,0,0,'7b56167bd6664e0f9e0970cde49d783c');
INSERT INTO "latest_metrics" VALUES('validation_rmsse',5.08712532126519345609e-01,1798769000700,0,0,'7b56167bd6664e0f9e0970cde49d783c');
INSERT INTO "latest_metrics" VALUES('validation_bias',-5.74810197037463593144e-03,1798769000700,0,0,'7b56167bd6664e0f9e0970cde49d783c');
INSERT INTO "latest_metrics" VALUES('validation_coverage',0.8,1798769000700,0,0,'7b56167bd6664e0f9e0970cde49d783c');
INSERT INTO "latest_metrics" VALUES('test_mase',4.55160116748722864965e-01,1798769000700,0,0,'7b56167bd6664e0f9e0970cde49d783c');
INSERT INTO "latest_metrics" VALUES('test_rmse',2.02348359716585264318e+01,1798769000700,0,0,'7b56167bd6664e0f9e0970cde49d783c');
INSERT INTO "latest_metrics" VALUES('test_mae',1.30944424620630694988e+01,1798769000700,0,0,'7b56167bd6664e0f9e0970cde49d783c');
INSERT INTO "latest_metrics" VALUES('test_smape',2.02455469515973618399e+00,1798769000700,0,0,'7b56167bd6664e0f9e0970cde49d783c');
INSERT INTO "latest_metrics" VALUES('test_wql',1.76546216395796484732e-02,1798769000700,0,0,'7b56167bd6664e0f9e0970cde49d783c');
INSERT INTO "latest_metrics" VALUES('test_wape',2.32279662872738636159e-02,1798769000700,0,0,'7b56167bd6664e0f9e0970cde49d783c');
INSERT INTO "latest_metrics" VALUES('test_rmsse',5.25270203091848353338e-01,1798769000700,0,0,'7b56167bd6664e0f9e0970cde49d783c');
INSERT INTO "latest_metrics" VALUES('test_bias',4.74687367893120940737e-03,1798769000700,0,0,'7b56167bd6664e0f9e0970cde49d783c');
INSERT INTO "latest_metrics" VALUES('test_coverage',8.2142857142857139685e-01,1798769000700,0,0,'7b56167bd6664e0f9e0970cde49d783c');
INSERT INTO "latest_metrics" VALUES('parameters',2.0,1798769020924,0,0,'ea919cd85cbf422d8a3da6a2ffab80ad');
INSERT INTO "latest_metrics" VALUES('latency_ms',4.20629999098309781402e-02,1798769020924,0,0,'ea919cd85cbf422d8a3da6a2ffab80ad');
INSERT INTO "latest_metrics" VALUES('fit_seconds',1.2856006622314453125e-02,1798769020924,0,0,'ea919cd85cbf422d8a3da6a2ffab80ad');
INSERT INTO "latest_metrics" VALUES('cpu_seconds',2.94791581000000135759e-01,1798769020924,0,0,'ea919cd85cbf422d8a3da6a2ffab80ad');
INSERT INTO "latest_metrics" VALUES('validation_accuracy',5.07575757575757569028e-01,1798769020924,0,0,'ea919cd85cbf422d8a3da6a2ffab80ad');
INSERT INTO "latest_metrics" VALUES('validation_macro_f1',3.36683417085427150183e-01,1798769020924,0,0,'ea919cd85cbf422d8a3da6a2ffab80ad');
INSERT INTO "latest_metrics" VALUES('validation_weighted_f1',3.41784680980660893201e-01,1798769020924,0,0,'ea919cd85cbf422d8a3da6a2ffab80ad');
INSERT INTO "latest_metrics" VALUES('validation_log_loss',0.69304736073344,1798769020924,0,0,'ea919cd85cbf422d8a3da6a2ffab80ad');
INSERT INTO "latest_metrics" VALUES('validation_roc_auc',4.97014925373132965269e-01,1798769020924,0,0,'ea919cd85cbf422d8a3da6a2ffab80ad');
INSERT INTO "latest_metrics" VALUES('parameters',1312.0,1798769021992,0,0,'9b0951434f4f4572977084c9ae91b719');
INSERT INTO "latest_metrics" VALUES('latency_ms',6.22909000185245531611e-01,1798769021992,0,0,'9b0951434f4f4572977084c9ae91b719');
INSERT INTO "latest_metrics" VALUES('fit_seconds',1.31597495079040527343e+00,1798769021992,0,0,'9b0951434f4f4572977084c9ae91b719');
INSERT INTO "latest_metrics" VALUES('cpu_seconds',1.25085235500000013786e+00,1798769021992,0,0,'9b0951434f4f4572977084c9ae91b719');
INSERT INTO "latest_metrics" VALUES('validation_accuracy',1.0,1798769021992,0,0,'9b0951434f4f4572977084c9ae91b719');
INSERT INTO "latest_metrics" VALUES('validation_macro_f1',1.0,1798769021992,0,0,'9b0951434f4f4572977084c9ae91b719');
INSERT INTO "latest_metrics" VALUES('validation_weighted_f1',1.0,1798769021992,0,0,'9b0951434f4f4572977084c9ae91b719');
INSERT INTO "latest_metrics" VALUES('validation_log_loss',2.07606419832143335515e-03,1798769021992,0,0,'9b0951434f4f4572977084c9ae91b719');
INSERT INTO "latest_metrics" VALUES('validation_roc_auc',1.0,1798769021992,0,0,'9b0951434f4f4572977084c9ae91b719');
INSERT INTO "latest_metrics" VALUES('test_accuracy',1.0,1798769023767,0,0,'9b0951434f4f4572977084c9ae91b719');
INSERT INTO "latest_metrics" VALUES('test_macro_f1',1.0,1798769023767,0,0,'9b0951434f4f4572977084c9ae91b719');
INSERT INTO "latest_metrics" VALUES('test_weighted_f1',1.0,1798769023767,0,0,'9b0951434f4f4572977084c9ae91b719');
INSERT INTO "latest_metrics" VALUES('test_log_loss',1.91323335446938577915e-03,1798769023767,0,0,'9b0951434f4f4572977084c9ae91b719');
INSERT INTO "latest_metrics" VALUES('test_roc_auc',1.0,1798769023767,0,0,'9b0951434f4f4572977084c9ae91b719');
INSERT INTO "latest_metrics" VALUES('test_accuracy',4.44444444444444419772e-01,1798769023774,0,0,'ea919cd85cbf422d8a3da6a2ffab80ad');
INSERT INTO "latest_metrics" VALUES('test_macro_f1',3.07692307692307709388e-01,1798769023774,0,0,'ea919cd85cbf422d8a3da6a2ffab80ad');
INSERT INTO "latest_metrics" VALUES('test_weighted_f1',2.73504273504273531791e-01,1798769023774,0,0,'ea919cd85cbf422d8a3da6a2ffab80ad');
INSERT INTO "latest_metrics" VALUES('test_log_loss',6.94799400532518429685e-01,1798769023774,0,0,'ea919cd85cbf422d8a3da6a2ffab80ad');
INSERT INTO "latest_metrics" VALUES('test_roc_auc',0.5,1798769023774,0,0,'ea919cd85cbf422d8a3da6a2ffab80ad');
INSERT INTO "latest_metrics" VALUES('validation_accuracy',1.0,1798769024578,0,0,'ddf5d105bdd44554a20256e6f000561a');
INSERT INTO "latest_metrics" VALUES('validation_macro_f1',1.0,1798769024578,0,0,'ddf5d105bdd44554a20256e6f000561a');
INSERT INTO "latest_metrics" VALUES('validation_weighted_f1',1.0,1798769024578,0,0,'ddf5d105bdd44554a20256e6f000561a');
INSERT INTO "latest_metrics" VALUES('validation_log_loss',2.07606419832143335515e-03,1798769024578,0,0,'ddf5d105bdd44554a20256e6f000561a');
INSERT INTO "latest_metrics" VALUES('validation_roc_auc',1.0,1798769024578,0,0,'ddf5d105bdd44554a20256e6f000561a');
INSERT INTO "latest_metrics" VALUES('test_accuracy',1.0,1798769024578,0,0,'ddf5d105bdd44554a20256e6f000561a');
INSERT INTO "latest_metrics" VALUES('test_macro_f1',1.0,1798769024578,0,0,'ddf5d105bdd44554a20256e6f000561a');
INSERT INTO "latest_metrics" VALUES('test_weighted_f1',1.0,1798769024578,0,0,'ddf5d105bdd44554a20256e6f000561a');
INSERT INTO "latest_metrics" VALUES('test_log_loss',1.91323335446938577915e-03,1798769024578,0,0,'ddf5d105bdd44554a20256e6f000561a');
INSERT INTO "latest_metrics" VALUES('test_roc_auc',1.0,1798769024578,0,0,'ddf5d105bdd44554a20256e6f000561a');
CREATE TABLE logged_model_metrics (
	model_id VARCHAR(36) NOT NULL, 
	metric_name VARCHAR(500) NOT NULL, 
	metric_timestamp_ms BIGINT NOT NULL, 
	metric_step BIGINT NOT NULL, 
	metric_value FLOAT, 
	experiment_id INTEGER NOT NULL, 
	run_id VARCHAR(32) NOT NULL, 
	dataset_uuid VARCHAR(36), 
	dataset_name VARCHAR(500), 
	dataset_digest VARCHAR(36), 
	CONSTRAINT logged_model_metrics_pk PRIMARY KEY (model_id, metric_name, metric_timestamp_ms, metric_step, run_id), 
	CONSTRAINT fk_logged_model_metrics_experiment_id FOREIGN KEY(experiment_id) REFERENCES experiments (experiment_id), 
	CONSTRAINT fk_logged_model_metrics_model_id FOREIGN KEY(model_id) REFERENCES logged_models (model_id) ON DELETE CASCADE, 
	CONSTRAINT fk_logged_model_metrics_run_id FOREIGN KEY(run_id) REFERENCES runs (run_uuid) ON DELETE CASCADE
);
INSERT INTO "logged_model_metrics" VALUES('m-726aa6ee54bc479c9a372eb3ba856a6e','validation_mase',1798769000700,0,4.42941361242350173377e-01,1,'7b56167bd6664e0f9e0970cde49d783c',NULL,NULL,NULL);
INSERT INTO "logged_model_metrics" VALUES('m-726aa6ee54bc479c9a372eb3ba856a6e','validation_rmse',1798769000700,0,1.46155081792743786191e+01,1,'7b56167bd6664e0f9e0970cde49d783c',NULL,NULL,NULL);
INSERT INTO "logged_model_metrics" VALUES('m-726aa6ee54bc479c9a372eb3ba856a6e','validation_mae',1798769000700,0,1.00115585773115789436e+01,1,'7b56167bd6664e0f9e0970cde49d783c',NULL,NULL,NULL);
INSERT INTO "logged_model_metrics" VALUES('m-726aa6ee54bc479c9a372eb3ba856a6e','validation_smape',1798769000700,0,2.03831540464656413291e+00,1,'7b56167bd6664e0f9e0970cde49d783c',NULL,NULL,NULL);
INSERT INTO "logged_model_metrics" VALUES('m-726aa6ee54bc479c9a372eb3ba856a6e','validation_wql',1798769000700,0,1.43907541500434606879e-02,1,'7b56167bd6664e0f9e0970cde49d783c',NULL,NULL,NULL);
INSERT INTO "logged_model_metrics" VALUES('m-726aa6ee54bc479c9a372eb3ba856a6e','validation_wape',1798769000700,0,1.84031718207141835319e-02,1,'7b56167bd6664e0f9e0970cde49d783c',NULL,NULL,NULL);
INSERT INTO "logged_model_metrics" VALUES('m-726aa6ee54bc479c9a372eb3ba856a6e','validation_rmsse',1798769000700,0,5.08712532126519345609e-01,1,'7b56167bd6664e0f9e0970cde49d783c',NULL,NULL,NULL);
INSERT INTO "logged_model_metrics" VALUES('m-726aa6ee54bc479c9a372eb3ba856a6e','validation_bias',1798769000700,0,-5.74810197037463593144e-03,1,'7b56167bd6664e0f9e0970cde49d783c',NULL,NULL,NULL);
INSERT INTO "logged_model_metrics" VALUES('m-726aa6ee54bc479c9a372eb3ba856a6e','validation_coverage',1798769000700,0,0.8,1,'7b56167bd6664e0f9e0970cde49d783c',NULL,NULL,NULL);
INSERT INTO "logged_model_metrics" VALUES('m-726aa6ee54bc479c9a372eb3ba856a6e','test_mase',1798769000700,0,4.55160116748722864965e-01,1,'7b56167bd6664e0f9e0970cde49d783c',NULL,NULL,NULL);
INSERT INTO "logged_model_metrics" VALUES('m-726aa6ee54bc479c9a372eb3ba856a6e','test_rmse',1798769000700,0,2.02348359716585264318e+01,1,'7b56167bd6664e0f9e0970cde49d783c',NULL,NULL,NULL);
INSERT INTO "logged_model_metrics" VALUES('m-726aa6ee54bc479c9a372eb3ba856a6e','test_mae',1798769000700,0,1.30944424620630694988e+01,1,'7b56167bd6664e0f9e0970cde49d783c',NULL,NULL,NULL);
INSERT INTO "logged_model_metrics" VALUES('m-726aa6ee54bc479c9a372eb3ba856a6e','test_smape',1798769000700,0,2.02455469515973618399e+00,1,'7b56167bd6664e0f9e0970cde49d783c',NULL,NULL,NULL);
INSERT INTO "logged_model_metrics" VALUES('m-726aa6ee54bc479c9a372eb3ba856a6e','test_wql',1798769000700,0,1.76546216395796484732e-02,1,'7b56167bd6664e0f9e0970cde49d783c',NULL,NULL,NULL);
INSERT INTO "logged_model_metrics" VALUES('m-726aa6ee54bc479c9a372eb3ba856a6e','test_wape',1798769000700,0,2.32279662872738636159e-02,1,'7b56167bd6664e0f9e0970cde49d783c',NULL,NULL,NULL);
INSERT INTO "logged_model_metrics" VALUES('m-726aa6ee54bc479c9a372eb3ba856a6e','test_rmsse',1798769000700,0,5.25270203091848353338e-01,1,'7b56167bd6664e0f9e0970cde49d783c',NULL,NULL,NULL);
INSERT INTO "logged_model_metrics" VALUES('m-726aa6ee54bc479c9a372eb3ba856a6e','test_bias',1798769000700,0,4.74687367893120940737e-03,1,'7b56167bd6664e0f9e0970cde49d783c',NULL,NULL,NULL);
INSERT INTO "logged_model_metrics" VALUES('m-726aa6ee54bc479c9a372eb3ba856a6e','test_coverage',1798769000700,0,8.2142857142857139685e-01,1,'7b56167bd6664e0f9e0970cde49d783c',NULL,NULL,NULL);
INSERT INTO "logged_model_metrics" VALUES('m-3183ee8fa8c64daca6115abed69185a2','validation_accuracy',1798769024578,0,1.0,2,'ddf5d105bdd44554a20256e6f000561a',NULL,NULL,NULL);
INSERT INTO "logged_model_metrics" VALUES('m-3183ee8fa8c64daca6115abed69185a2','validation_macro_f1',1798769024578,0,1.0,2,'ddf5d105bdd44554a20256e6f000561a',NULL,NULL,NULL);
INSERT INTO "logged_model_metrics" VALUES('m-3183ee8fa8c64daca6115abed69185a2','validation_weighted_f1',1798769024578,0,1.0,2,'ddf5d105bdd44554a20256e6f000561a',NULL,NULL,NULL);
INSERT INTO "logged_model_metrics" VALUES('m-3183ee8fa8c64daca6115abed69185a2','validation_log_loss',1798769024578,0,2.07606419832143335515e-03,2,'ddf5d105bdd44554a20256e6f000561a',NULL,NULL,NULL);
INSERT INTO "logged_model_metrics" VALUES('m-3183ee8fa8c64daca6115abed69185a2','validation_roc_auc',1798769024578,0,1.0,2,'ddf5d105bdd44554a20256e6f000561a',NULL,NULL,NULL);
INSERT INTO "logged_model_metrics" VALUES('m-3183ee8fa8c64daca6115abed69185a2','test_accuracy',1798769024578,0,1.0,2,'ddf5d105bdd44554a20256e6f000561a',NULL,NULL,NULL);
INSERT INTO "logged_model_metrics" VALUES('m-3183ee8fa8c64daca6115abed69185a2','test_macro_f1',1798769024578,0,1.0,2,'ddf5d105bdd44554a20256e6f000561a',NULL,NULL,NULL);
INSERT INTO "logged_model_metrics" VALUES('m-3183ee8fa8c64daca6115abed69185a2','test_weighted_f1',1798769024578,0,1.0,2,'ddf5d105bdd44554a20256e6f000561a',NULL,NULL,NULL);
INSERT INTO "logged_model_metrics" VALUES('m-3183ee8fa8c64daca6115abed69185a2','test_log_loss',1798769024578,0,1.91323335446938577915e-03,2,'ddf5d105bdd44554a20256e6f000561a',NULL,NULL,NULL);
INSERT INTO "logged_model_metrics" VALUES('m-3183ee8fa8c64daca6115abed69185a2','test_roc_auc',1798769024578,0,1.0,2,'ddf5d105bdd44554a20256e6f000561a',NULL,NULL,NULL);
CREATE TABLE logged_model_params (
	model_id VARCHAR(36) NOT NULL, 
	experiment_id INTEGER NOT NULL, 
	param_key VARCHAR(255) NOT NULL, 
	param_value TEXT NOT NULL, 
	CONSTRAINT logged_model_params_pk PRIMARY KEY (model_id, param_key), 
	CONSTRAINT fk_logged_model_params_experiment_id FOREIGN KEY(experiment_id) REFERENCES experiments (experiment_id), 
	CONSTRAINT fk_logged_model_params_model_id FOREIGN KEY(model_id) REFERENCES logged_models (model_id) ON DELETE CASCADE
);
INSERT INTO "logged_model_params" VALUES('m-726aa6ee54bc479c9a372eb3ba856a6e',1,'horizon','2');
INSERT INTO "logged_model_params" VALUES('m-726aa6ee54bc479c9a372eb3ba856a6e',1,'transform','auto');
INSERT INTO "logged_model_params" VALUES('m-726aa6ee54bc479c9a372eb3ba856a6e',1,'data_version','b83241ba5d887fa42eb2b1fd6efbff2d');
INSERT INTO "logged_model_params" VALUES('m-726aa6ee54bc479c9a372eb3ba856a6e',1,'trials','1');
INSERT INTO "logged_model_params" VALUES('m-726aa6ee54bc479c9a372eb3ba856a6e',1,'seed','0');
INSERT INTO "logged_model_params" VALUES('m-726aa6ee54bc479c9a372eb3ba856a6e',1,'seeds','1');
INSERT INTO "logged_model_params" VALUES('m-726aa6ee54bc479c9a372eb3ba856a6e',1,'workers','1');
INSERT INTO "logged_model_params" VALUES('m-726aa6ee54bc479c9a372eb3ba856a6e',1,'strategy','ddp');
INSERT INTO "logged_model_params" VALUES('m-3183ee8fa8c64daca6115abed69185a2',2,'transform','auto');
INSERT INTO "logged_model_params" VALUES('m-3183ee8fa8c64daca6115abed69185a2',2,'min_precision','0.9');
INSERT INTO "logged_model_params" VALUES('m-3183ee8fa8c64daca6115abed69185a2',2,'data_version','391806d19df16b0bbfda13d6208b96d3');
INSERT INTO "logged_model_params" VALUES('m-3183ee8fa8c64daca6115abed69185a2',2,'trials','1');
INSERT INTO "logged_model_params" VALUES('m-3183ee8fa8c64daca6115abed69185a2',2,'seed','0');
INSERT INTO "logged_model_params" VALUES('m-3183ee8fa8c64daca6115abed69185a2',2,'seeds','1');
INSERT INTO "logged_model_params" VALUES('m-3183ee8fa8c64daca6115abed69185a2',2,'workers','1');
INSERT INTO "logged_model_params" VALUES('m-3183ee8fa8c64daca6115abed69185a2',2,'strategy','ddp');
CREATE TABLE logged_model_tags (
	model_id VARCHAR(36) NOT NULL, 
	experiment_id INTEGER NOT NULL, 
	tag_key VARCHAR(255) NOT NULL, 
	tag_value TEXT NOT NULL, 
	CONSTRAINT logged_model_tags_pk PRIMARY KEY (model_id, tag_key), 
	CONSTRAINT fk_logged_model_tags_experiment_id FOREIGN KEY(experiment_id) REFERENCES experiments (experiment_id), 
	CONSTRAINT fk_logged_model_tags_model_id FOREIGN KEY(model_id) REFERENCES logged_models (model_id) ON DELETE CASCADE
);
CREATE TABLE logged_models (
	model_id VARCHAR(36) NOT NULL, 
	experiment_id INTEGER NOT NULL, 
	name VARCHAR(500) NOT NULL, 
	artifact_location VARCHAR(1000) NOT NULL, 
	creation_timestamp_ms BIGINT NOT NULL, 
	last_updated_timestamp_ms BIGINT NOT NULL, 
	status INTEGER NOT NULL, 
	lifecycle_stage VARCHAR(32), 
	model_type VARCHAR(500), 
	source_run_id VARCHAR(32), 
	status_message VARCHAR(1000), 
	CONSTRAINT logged_models_pk PRIMARY KEY (model_id), 
	CONSTRAINT logged_models_lifecycle_stage_check CHECK (lifecycle_stage IN ('active', 'deleted')), 
	CONSTRAINT fk_logged_models_experiment_id FOREIGN KEY(experiment_id) REFERENCES experiments (experiment_id) ON DELETE CASCADE
);
INSERT INTO "logged_models" VALUES('m-726aa6ee54bc479c9a372eb3ba856a6e',1,'model','file:///stored-project/arena/mlflow/sales/models/m-726aa6ee54bc479c9a372eb3ba856a6e/artifacts',1798768999426,1798769000736,2,'active',NULL,'7b56167bd6664e0f9e0970cde49d783c',NULL);
INSERT INTO "logged_models" VALUES('m-3183ee8fa8c64daca6115abed69185a2',2,'model','file:///stored-project/arena/mlflow/reviews/models/m-3183ee8fa8c64daca6115abed69185a2/artifacts',1798769023875,1798769024596,2,'active',NULL,'ddf5d105bdd44554a20256e6f000561a',NULL);
CREATE TABLE mcp_access_endpoints (
	id VARCHAR(36) NOT NULL, 
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, 
	server_name VARCHAR(256) NOT NULL, 
	server_version VARCHAR(128), 
	server_alias VARCHAR(256), 
	url VARCHAR(2048) NOT NULL, 
	transport_type VARCHAR(32) DEFAULT 'streamable-http' NOT NULL, 
	created_by VARCHAR(256), 
	last_updated_by VARCHAR(256), 
	created_at BIGINT NOT NULL, 
	last_updated_at BIGINT NOT NULL, 
	CONSTRAINT mcp_access_endpoints_pk PRIMARY KEY (id), 
	CONSTRAINT mcp_access_endpoints_server_fkey FOREIGN KEY(workspace, server_name) REFERENCES mcp_servers (workspace, name) ON DELETE CASCADE ON UPDATE CASCADE
);
CREATE TABLE mcp_server_aliases (
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, 
	name VARCHAR(256) NOT NULL, 
	alias VARCHAR(256) NOT NULL, 
	version VARCHAR(128) NOT NULL, 
	CONSTRAINT mcp_server_aliases_pk PRIMARY KEY (workspace, name, alias), 
	CONSTRAINT mcp_server_aliases_server_fkey FOREIGN KEY(workspace, name) REFERENCES mcp_servers (workspace, name) ON DELETE CASCADE ON UPDATE CASCADE
);
CREATE TABLE mcp_server_tags (
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, 
	name VARCHAR(256) NOT NULL, 
	"key" VARCHAR(250) NOT NULL, 
	value VARCHAR(5000), 
	CONSTRAINT mcp_server_tags_pk PRIMARY KEY (workspace, name, "key"), 
	CONSTRAINT mcp_server_tags_server_fkey FOREIGN KEY(workspace, name) REFERENCES mcp_servers (workspace, name) ON DELETE CASCADE ON UPDATE CASCADE
);
CREATE TABLE mcp_server_version_tags (
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, 
	name VARCHAR(256) NOT NULL, 
	version VARCHAR(128) NOT NULL, 
	"key" VARCHAR(250) NOT NULL, 
	value VARCHAR(5000), 
	CONSTRAINT mcp_server_version_tags_pk PRIMARY KEY (workspace, name, version, "key"), 
	CONSTRAINT mcp_server_version_tags_version_fkey FOREIGN KEY(workspace, name, version) REFERENCES mcp_server_versions (workspace, name, version) ON DELETE CASCADE ON UPDATE CASCADE
);
CREATE TABLE mcp_server_versions (
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, 
	name VARCHAR(256) NOT NULL, 
	version VARCHAR(128) NOT NULL, 
	version_major INTEGER NOT NULL, 
	version_minor INTEGER NOT NULL, 
	version_patch INTEGER NOT NULL, 
	version_prerelease_sort_key VARCHAR(512) NOT NULL, 
	server_json JSON NOT NULL, 
	status VARCHAR(20) DEFAULT 'draft' NOT NULL, 
	tools JSON, 
	source VARCHAR(512), 
	connect_options JSON, 
	created_by VARCHAR(256), 
	last_updated_by VARCHAR(256), 
	created_at BIGINT NOT NULL, 
	last_updated_at BIGINT NOT NULL, 
	CONSTRAINT mcp_server_versions_pk PRIMARY KEY (workspace, name, version), 
	CONSTRAINT mcp_server_versions_server_fkey FOREIGN KEY(workspace, name) REFERENCES mcp_servers (workspace, name) ON DELETE CASCADE ON UPDATE CASCADE
);
CREATE TABLE mcp_servers (
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, 
	name VARCHAR(256) NOT NULL, 
	display_name VARCHAR(256), 
	description TEXT, 
	icons JSON, 
	created_by VARCHAR(256), 
	last_updated_by VARCHAR(256), 
	created_at BIGINT NOT NULL, 
	last_updated_at BIGINT NOT NULL, 
	CONSTRAINT mcp_servers_pk PRIMARY KEY (workspace, name)
);
CREATE TABLE "metrics" (
	"key" VARCHAR(250) NOT NULL, 
	value FLOAT NOT NULL, 
	timestamp BIGINT NOT NULL, 
	run_uuid VARCHAR(32) NOT NULL, 
	step BIGINT DEFAULT '0' NOT NULL, 
	is_nan BOOLEAN DEFAULT '0' NOT NULL, 
	CONSTRAINT metric_pk PRIMARY KEY ("key", timestamp, step, run_uuid, value, is_nan), 
	FOREIGN KEY(run_uuid) REFERENCES runs (run_uuid), 
	CHECK (is_nan IN (0, 1))
);
INSERT INTO "metrics" VALUES('parameters',0.0,1798768996851,'1a85bf39b8d14484bf5be50bb6cf6628',0,0);
INSERT INTO "metrics" VALUES('latency_ms',5.93063999986043199896e-01,1798768996851,'1a85bf39b8d14484bf5be50bb6cf6628',0,0);
INSERT INTO "metrics" VALUES('fit_seconds',2.12192535400390625e-05,1798768996851,'1a85bf39b8d14484bf5be50bb6cf6628',0,0);
INSERT INTO "metrics" VALUES('cpu_seconds',1.51455099999999731608e-02,1798768996851,'1a85bf39b8d14484bf5be50bb6cf6628',0,0);
INSERT INTO "metrics" VALUES('validation_mase',2.30819002010879215092e+00,1798768996851,'1a85bf39b8d14484bf5be50bb6cf6628',0,0);
INSERT INTO "metrics" VALUES('validation_rmse',8.3433738020059962535e+01,1798768996851,'1a85bf39b8d14484bf5be50bb6cf6628',0,0);
INSERT INTO "metrics" VALUES('validation_mae',5.48886666666666585018e+01,1798768996851,'1a85bf39b8d14484bf5be50bb6cf6628',0,0);
INSERT INTO "metrics" VALUES('validation_smape',1.04116318253458288727e+01,1798768996851,'1a85bf39b8d14484bf5be50bb6cf6628',0,0);
INSERT INTO "metrics" VALUES('validation_wql',7.43691165976739232412e-02,1798768996851,'1a85bf39b8d14484bf5be50bb6cf6628',0,0);
INSERT INTO "metrics" VALUES('validation_wape',1.00895935021120819463e-01,1798768996851,'1a85bf39b8d14484bf5be50bb6cf6628',0,0);
INSERT INTO "metrics" VALUES('validation_rmsse',2.63638899430795925482e+00,1798768996851,'1a85bf39b8d14484bf5be50bb6cf6628',0,0);
INSERT INTO "metrics" VALUES('validation_bias',2.99012645538904262444e-04,1798768996851,'1a85bf39b8d14484bf5be50bb6cf6628',0,0);
INSERT INTO "metrics" VALUES('validation_coverage',0.8,1798768996851,'1a85bf39b8d14484bf5be50bb6cf6628',0,0);
INSERT INTO "metrics" VALUES('parameters',0.0,1798768996908,'64b171f2676c46558235b77bdc5d99df',0,0);
INSERT INTO "metrics" VALUES('latency_ms',4.46806000127253355458e-01,1798768996908,'64b171f2676c46558235b77bdc5d99df',0,0);
INSERT INTO "metrics" VALUES('fit_seconds',1.93119049072265625e-05,1798768996908,'64b171f2676c46558235b77bdc5d99df',0,0);
INSERT INTO "metrics" VALUES('cpu_seconds',1.3280863999999947822e-02,1798768996908,'64b171f2676c46558235b77bdc5d99df',0,0);
INSERT INTO "metrics" VALUES('validation_mase',1.11628457561370098005e+00,1798768996908,'64b171f2676c46558235b77bdc5d99df',0,0);
INSERT INTO "metrics" VALUES('validation_rmse',3.74305468835281516257e+01,1798768996908,'64b171f2676c46558235b77bdc5d99df',0,0);
INSERT INTO "metrics" VALUES('validation_mae',2.84699999999999882049e+01,1798768996908,'64b171f2676c46558235b77bdc5d99df',0,0);
INSERT INTO "metrics" VALUES('validation_smape',5.1229479300209064263e+00,1798768996908,'64b171f2676c46558235b77bdc5d99df',0,0);
INSERT INTO "metrics" VALUES('validation_wql',3.34103108222302686014e-02,1798768996908,'64b171f2676c46558235b77bdc5d99df',0,0);
INSERT INTO "metrics" VALUES('validation_wape',5.23333402776160611091e-02,1798768996908,'64b171f2676c46558235b77bdc5d99df',0,0);
INSERT INTO "metrics" VALUES('validation_rmsse',1.10751212708853663535e+00,1798768996908,'64b171f2676c46558235b77bdc5d99df',0,0);
INSERT INTO "metrics" VALUES('validation_bias',-5.23333402776160611091e-02,1798768996908,'64b171f2676c46558235b77bdc5d99df',0,0);
INSERT INTO "metrics" VALUES('validation_coverage',8.66666666666666696272e-01,1798768996908,'64b171f2676c46558235b77bdc5d99df',0,0);
INSERT INTO "metrics" VALUES('parameters',0.0,1798768996931,'3a0ee67d78f34ed48f7d94f695c31ba8',0,0);
INSERT INTO "metrics" VALUES('latency_ms',4.22383000000081665348e+00,1798768996931,'3a0ee67d78f34ed48f7d94f695c31ba8',0,0);
INSERT INTO "metrics" VALUES('fit_seconds',3.24329495429992675781e+00,1798768996931,'3a0ee67d78f34ed48f7d94f695c31ba8',0,0);
INSERT INTO "metrics" VALUES('cpu_seconds',2.59364329200000032216e+00,1798768996931,'3a0ee67d78f34ed48f7d94f695c31ba8',0,0);
INSERT INTO "metrics" VALUES('validation_mase',4.42941361242350173377e-01,1798768996931,'3a0ee67d78f34ed48f7d94f695c31ba8',0,0);
INSERT INTO "metrics" VALUES('validation_rmse',1.46155081792743786191e+01,1798768996931,'3a0ee67d78f34ed48f7d94f695c31ba8',0,0);
INSERT INTO "metrics" VALUES('validation_mae',1.00115585773115789436e+01,1798768996931,'3a0ee67d78f34ed48f7d94f695c31ba8',0,0);
INSERT INTO "metrics" VALUES('validation_smape',2.03831540464656413291e+00,1798768996931,'3a0ee67d78f34ed48f7d94f695c31ba8',0,0);
INSERT INTO "metrics" VALUES('validation_wql',1.43907541500434606879e-02,1798768996931,'3a0ee67d78f34ed48f7d94f695c31ba8',0,0);
INSERT INTO "metrics" VALUES('validation_wape',1.84031718207141835319e-02,1798768996931,'3a0ee67d78f34ed48f7d94f695c31ba8',0,0);
INSERT INTO "metrics" VALUES('validation_rmsse',5.08712532126519345609e-01,1798768996931,'3a0ee67d78f34ed48f7d94f695c31ba8',0,0);
INSERT INTO "metrics" VALUES('validation_bias',-5.74810197037463593144e-03,1798768996931,'3a0ee67d78f34ed48f7d94f695c31ba8',0,0);
INSERT INTO "metrics" VALUES('validation_coverage',0.8,1798768996931,'3a0ee67d78f34ed48f7d94f695c31ba8',0,0);
INSERT INTO "metrics" VALUES('test_mase',4.55160116748722864965e-01,1798768999167,'3a0ee67d78f34ed48f7d94f695c31ba8',0,0);
INSERT INTO "metrics" VALUES('test_rmse',2.02348359716585264318e+01,1798768999167,'3a0ee67d78f34ed48f7d94f695c31ba8',0,0);
INSERT INTO "metrics" VALUES('test_mae',1.30944424620630694988e+01,1798768999167,'3a0ee67d78f34ed48f7d94f695c31ba8',0,0);
INSERT INTO "metrics" VALUES('test_smape',2.02455469515973618399e+00,1798768999167,'3a0ee67d78f34ed48f7d94f695c31ba8',0,0);
INSERT INTO "metrics" VALUES('test_wql',1.76546216395796484732e-02,1798768999167,'3a0ee67d78f34ed48f7d94f695c31ba8',0,0);
INSERT INTO "metrics" VALUES('test_wape',2.32279662872738636159e-02,1798768999167,'3a0ee67d78f34ed48f7d94f695c31ba8',0,0);
INSERT INTO "metrics" VALUES('test_rmsse',5.25270203091848353338e-01,1798768999167,'3a0ee67d78f34ed48f7d94f695c31ba8',0,0);
INSERT INTO "metrics" VALUES('test_bias',4.74687367893120940737e-03,1798768999167,'3a0ee67d78f34ed48f7d94f695c31ba8',0,0);
INSERT INTO "metrics" VALUES('test_coverage',8.2142857142857139685e-01,1798768999167,'3a0ee67d78f34ed48f7d94f695c31ba8',0,0);
INSERT INTO "metrics" VALUES('test_mase',0.932562680933184,1798768999178,'64b171f2676c46558235b77bdc5d99df',0,0);
INSERT INTO "metrics" VALUES('test_rmse',2.76862973456958592075e+01,1798768999178,'64b171f2676c46558235b77bdc5d99df',0,0);
INSERT INTO "metrics" VALUES('test_mae',2.14946428571428533866e+01,1798768999178,'64b171f2676c46558235b77bdc5d99df',0,0);
INSERT INTO "metrics" VALUES('test_smape',4.19057383952530315696e+00,1798768999178,'64b171f2676c46558235b77bdc5d99df',0,0);
INSERT INTO "metrics" VALUES('test_wql',2.56482815183230877797e-02,1798768999178,'64b171f2676c46558235b77bdc5d99df',0,0);
INSERT INTO "metrics" VALUES('test_wape',3.81289116424162466412e-02,1798768999178,'64b171f2676c46558235b77bdc5d99df',0,0);
INSERT INTO "metrics" VALUES('test_rmsse',9.40099882978673861977e-01,1798768999178,'64b171f2676c46558235b77bdc5d99df',0,0);
INSERT INTO "metrics" VALUES('test_bias',-3.81289116424162466412e-02,1798768999178,'64b171f2676c46558235b77bdc5d99df',0,0);
INSERT INTO "metrics" VALUES('test_coverage',8.2142857142857139685e-01,1798768999178,'64b171f2676c46558235b77bdc5d99df',0,0);
INSERT INTO "metrics" VALUES('test_mase',2.44998210444557917853e+00,1798768999191,'1a85bf39b8d14484bf5be50bb6cf6628',0,0);
INSERT INTO "metrics" VALUES('test_rmse',8.13067976643316541168e+01,1798768999191,'1a85bf39b8d14484bf5be50bb6cf6628',0,0);
INSERT INTO "metrics" VALUES('test_mae',5.75453571428571279949e+01,1798768999191,'1a85bf39b8d14484bf5be50bb6cf6628',0,0);
INSERT INTO "metrics" VALUES('test_smape',1.06518361276644419883e+01,1798768999191,'1a85bf39b8d14484bf5be50bb6cf6628',0,0);
INSERT INTO "metrics" VALUES('test_wql',7.11112325470165257401e-02,1798768999191,'1a85bf39b8d14484bf5be50bb6cf6628',0,0);
INSERT INTO "metrics" VALUES('test_wape',1.02078543594045056952e-01,1798768999191,'1a85bf39b8d14484bf5be50bb6cf6628',0,0);
INSERT INTO "metrics" VALUES('test_rmsse',2.65907903911679710518e+00,1798768999191,'1a85bf39b8d14484bf5be50bb6cf6628',0,0);
INSERT INTO "metrics" VALUES('test_bias',-1.07364071712889828924e-02,1798768999191,'1a85bf39b8d14484bf5be50bb6cf6628',0,0);
INSERT INTO "metrics" VALUES('test_coverage',8.2142857142857139685e-01,1798768999191,'1a85bf39b8d14484bf5be50bb6cf6628',0,0);
INSERT INTO "metrics" VALUES('validation_mase',4.42941361242350173377e-01,1798768999209,'7b56167bd6664e0f9e0970cde49d783c',0,0);
INSERT INTO "metrics" VALUES('validation_rmse',1.46155081792743786191e+01,1798768999209,'7b56167bd6664e0f9e0970cde49d783c',0,0);
INSERT INTO "metrics" VALUES('validation_mae',1.00115585773115789436e+01,1798768999209,'7b56167bd6664e0f9e0970cde49d783c',0,0);
INSERT INTO "metrics" VALUES('validation_smape',2.03831540464656413291e+00,1798768999209,'7b56167bd6664e0f9e0970cde49d783c',0,0);
INSERT INTO "metrics" VALUES('validation_wql',1.43907541500434606879e-02,1798768999209,'7b56167bd6664e0f9e0970cde49d783c',0,0);
INSERT INTO "metrics" VALUES('validation_wape',1.84031718207141835319e-02,1798768999209,'7b56167bd6664e0f9e0970cde49d783c',0,0);
INSERT INTO "metrics" VALUES('validation_rmsse',5.08712532126519345609e-01,1798768999209,'7b56167bd6664e0f9e0970cde49d783c',0,0);
INSERT INTO "metrics" VALUES('validation_bias',-5.74810197037463593144e-03,1798768999209,'7b56167bd6664e0f9e0970cde49d783c',0,0);
INSERT INTO "metrics" VALUES('validation_coverage',0.8,1798768999209,'7b56167bd6664e0f9e0970cde49d783c',0,0);
INSERT INTO "metrics" VALUES('test_mase',4.55160116748722864965e-01,1798768999209,'7b56167bd6664e0f9e0970cde49d783c',0,0);
INSERT INTO "metrics" VALUES('test_rmse',2.02348359716585264318e+01,1798768999209,'7b56167bd6664e0f9e0970cde49d783c',0,0);
INSERT INTO "metrics" VALUES('test_mae',1.30944424620630694988e+01,1798768999209,'7b56167bd6664e0f9e0970cde49d783c',0,0);
INSERT INTO "metrics" VALUES('test_smape',2.02455469515973618399e+00,1798768999209,'7b56167bd6664e0f9e0970cde49d783c',0,0);
INSERT INTO "metrics" VALUES('test_wql',1.76546216395796484732e-02,1798768999209,'7b56167bd6664e0f9e0970cde49d783c',0,0);
INSERT INTO "metrics" VALUES('test_wape',2.32279662872738636159e-02,1798768999209,'7b56167bd6664e0f9e0970cde49d783c',0,0);
INSERT INTO "metrics" VALUES('test_rmsse',5.25270203091848353338e-01,1798768999209,'7b56167bd6664e0f9e0970cde49d783c',0,0);
INSERT INTO "metrics" VALUES('test_bias',4.74687367893120940737e-03,1798768999209,'7b56167bd6664e0f9e0970cde49d783c',0,0);
INSERT INTO "metrics" VALUES('test_coverage',8.2142857142857139685e-01,1798768999209,'7b56167bd6664e0f9e0970cde49d783c',0,0);
INSERT INTO "metrics" VALUES('validation_mase',4.42941361242350173377e-01,1798769000700,'7b56167bd6664e0f9e0970cde49d783c',0,0);
INSERT INTO "metrics" VALUES('validation_rmse',1.46155081792743786191e+01,1798769000700,'7b56167bd6664e0f9e0970cde49d783c',0,0);
INSERT INTO "metrics" VALUES('validation_mae',1.00115585773115789436e+01,1798769000700,'7b56167bd6664e0f9e0970cde49d783c',0,0);
INSERT INTO "metrics" VALUES('validation_smape',2.03831540464656413291e+00,1798769000700,'7b56167bd6664e0f9e0970cde49d783c',0,0);
INSERT INTO "metrics" VALUES('validation_wql',1.43907541500434606879e-02,1798769000700,'7b56167bd6664e0f9e0970cde49d783c',0,0);
INSERT INTO "metrics" VALUES('validation_wape',1.84031718207141835319e-02,1798769000700,'7b56167bd6664e0f9e0970cde49d783c',0,0);
INSERT INTO "metrics" VALUES('validation_rmsse',5.08712532126519345609e-01,1798769000700,'7b56167bd6664e0f9e0970cde49d783c',0,0);
INSERT INTO "metrics" VALUES('validation_bias',-5.74810197037463593144e-03,1798769000700,'7b56167bd6664e0f9e0970cde49d783c',0,0);
INSERT INTO "metrics" VALUES('validation_coverage',0.8,1798769000700,'7b56167bd6664e0f9e0970cde49d783c',0,0);
INSERT INTO "metrics" VALUES('test_mase',4.55160116748722864965e-01,1798769000700,'7b56167bd6664e0f9e0970cde49d783c',0,0);
INSERT INTO "metrics" VALUES('test_rmse',2.02348359716585264318e+01,1798769000700,'7b56167bd6664e0f9e0970cde49d783c',0,0);
INSERT INTO "metrics" VALUES('test_mae',1.30944424620630694988e+01,1798769000700,'7b56167bd6664e0f9e0970cde49d783c',0,0);
INSERT INTO "metrics" VALUES('test_smape',2.02455469515973618399e+00,1798769000700,'7b56167bd6664e0f9e0970cde49d783c',0,0);
INSERT INTO "metrics" VALUES('test_wql',1.76546216395796484732e-02,1798769000700,'7b56167bd6664e0f9e0970cde49d783c',0,0);
INSERT INTO "metrics" VALUES('test_wape',2.32279662872738636159e-02,1798769000700,'7b56167bd6664e0f9e0970cde49d783c',0,0);
INSERT INTO "metrics" VALUES('test_rmsse',5.25270203091848353338e-01,1798769000700,'7b56167bd6664e0f9e0970cde49d783c',0,0);
INSERT INTO "metrics" VALUES('test_bias',4.74687367893120940737e-03,1798769000700,'7b56167bd6664e0f9e0970cde49d783c',0,0);
INSERT INTO "metrics" VALUES('test_coverage',8.2142857142857139685e-01,1798769000700,'7b56167bd6664e0f9e0970cde49d783c',0,0);
INSERT INTO "metrics" VALUES('parameters',2.0,1798769020924,'ea919cd85cbf422d8a3da6a2ffab80ad',0,0);
INSERT INTO "metrics" VALUES('latency_ms',4.20629999098309781402e-02,1798769020924,'ea919cd85cbf422d8a3da6a2ffab80ad',0,0);
INSERT INTO "metrics" VALUES('fit_seconds',1.2856006622314453125e-02,1798769020924,'ea919cd85cbf422d8a3da6a2ffab80ad',0,0);
INSERT INTO "metrics" VALUES('cpu_seconds',2.94791581000000135759e-01,1798769020924,'ea919cd85cbf422d8a3da6a2ffab80ad',0,0);
INSERT INTO "metrics" VALUES('validation_accuracy',5.07575757575757569028e-01,1798769020924,'ea919cd85cbf422d8a3da6a2ffab80ad',0,0);
INSERT INTO "metrics" VALUES('validation_macro_f1',3.36683417085427150183e-01,1798769020924,'ea919cd85cbf422d8a3da6a2ffab80ad',0,0);
INSERT INTO "metrics" VALUES('validation_weighted_f1',3.41784680980660893201e-01,1798769020924,'ea919cd85cbf422d8a3da6a2ffab80ad',0,0);
INSERT INTO "metrics" VALUES('validation_log_loss',0.69304736073344,1798769020924,'ea919cd85cbf422d8a3da6a2ffab80ad',0,0);
INSERT INTO "metrics" VALUES('validation_roc_auc',4.97014925373132965269e-01,1798769020924,'ea919cd85cbf422d8a3da6a2ffab80ad',0,0);
INSERT INTO "metrics" VALUES('parameters',1312.0,1798769021992,'9b0951434f4f4572977084c9ae91b719',0,0);
INSERT INTO "metrics" VALUES('latency_ms',6.22909000185245531611e-01,1798769021992,'9b0951434f4f4572977084c9ae91b719',0,0);
INSERT INTO "metrics" VALUES('fit_seconds',1.31597495079040527343e+00,1798769021992,'9b0951434f4f4572977084c9ae91b719',0,0);
INSERT INTO "metrics" VALUES('cpu_seconds',1.25085235500000013786e+00,1798769021992,'9b0951434f4f4572977084c9ae91b719',0,0);
INSERT INTO "metrics" VALUES('validation_accuracy',1.0,1798769021992,'9b0951434f4f4572977084c9ae91b719',0,0);
INSERT INTO "metrics" VALUES('validation_macro_f1',1.0,1798769021992,'9b0951434f4f4572977084c9ae91b719',0,0);
INSERT INTO "metrics" VALUES('validation_weighted_f1',1.0,1798769021992,'9b0951434f4f4572977084c9ae91b719',0,0);
INSERT INTO "metrics" VALUES('validation_log_loss',2.07606419832143335515e-03,1798769021992,'9b0951434f4f4572977084c9ae91b719',0,0);
INSERT INTO "metrics" VALUES('validation_roc_auc',1.0,1798769021992,'9b0951434f4f4572977084c9ae91b719',0,0);
INSERT INTO "metrics" VALUES('test_accuracy',1.0,1798769023767,'9b0951434f4f4572977084c9ae91b719',0,0);
INSERT INTO "metrics" VALUES('test_macro_f1',1.0,1798769023767,'9b0951434f4f4572977084c9ae91b719',0,0);
INSERT INTO "metrics" VALUES('test_weighted_f1',1.0,1798769023767,'9b0951434f4f4572977084c9ae91b719',0,0);
INSERT INTO "metrics" VALUES('test_log_loss',1.91323335446938577915e-03,1798769023767,'9b0951434f4f4572977084c9ae91b719',0,0);
INSERT INTO "metrics" VALUES('test_roc_auc',1.0,1798769023767,'9b0951434f4f4572977084c9ae91b719',0,0);
INSERT INTO "metrics" VALUES('test_accuracy',4.44444444444444419772e-01,1798769023774,'ea919cd85cbf422d8a3da6a2ffab80ad',0,0);
INSERT INTO "metrics" VALUES('test_macro_f1',3.07692307692307709388e-01,1798769023774,'ea919cd85cbf422d8a3da6a2ffab80ad',0,0);
INSERT INTO "metrics" VALUES('test_weighted_f1',2.73504273504273531791e-01,1798769023774,'ea919cd85cbf422d8a3da6a2ffab80ad',0,0);
INSERT INTO "metrics" VALUES('test_log_loss',6.94799400532518429685e-01,1798769023774,'ea919cd85cbf422d8a3da6a2ffab80ad',0,0);
INSERT INTO "metrics" VALUES('test_roc_auc',0.5,1798769023774,'ea919cd85cbf422d8a3da6a2ffab80ad',0,0);
INSERT INTO "metrics" VALUES('validation_accuracy',1.0,1798769023780,'ddf5d105bdd44554a20256e6f000561a',0,0);
INSERT INTO "metrics" VALUES('validation_macro_f1',1.0,1798769023780,'ddf5d105bdd44554a20256e6f000561a',0,0);
INSERT INTO "metrics" VALUES('validation_weighted_f1',1.0,1798769023780,'ddf5d105bdd44554a20256e6f000561a',0,0);
INSERT INTO "metrics" VALUES('validation_log_loss',2.07606419832143335515e-03,1798769023780,'ddf5d105bdd44554a20256e6f000561a',0,0);
INSERT INTO "metrics" VALUES('validation_roc_auc',1.0,1798769023780,'ddf5d105bdd44554a20256e6f000561a',0,0);
INSERT INTO "metrics" VALUES('test_accuracy',1.0,1798769023780,'ddf5d105bdd44554a20256e6f000561a',0,0);
INSERT INTO "metrics" VALUES('test_macro_f1',1.0,1798769023780,'ddf5d105bdd44554a20256e6f000561a',0,0);
INSERT INTO "metrics" VALUES('test_weighted_f1',1.0,1798769023780,'ddf5d105bdd44554a20256e6f000561a',0,0);
INSERT INTO "metrics" VALUES('test_log_loss',1.91323335446938577915e-03,1798769023780,'ddf5d105bdd44554a20256e6f000561a',0,0);
INSERT INTO "metrics" VALUES('test_roc_auc',1.0,1798769023780,'ddf5d105bdd44554a20256e6f000561a',0,0);
INSERT INTO "metrics" VALUES('validation_accuracy',1.0,1798769024578,'ddf5d105bdd44554a20256e6f000561a',0,0);
INSERT INTO "metrics" VALUES('validation_macro_f1',1.0,1798769024578,'ddf5d105bdd44554a20256e6f000561a',0,0);
INSERT INTO "metrics" VALUES('validation_weighted_f1',1.0,1798769024578,'ddf5d105bdd44554a20256e6f000561a',0,0);
INSERT INTO "metrics" VALUES('validation_log_loss',2.07606419832143335515e-03,1798769024578,'ddf5d105bdd44554a20256e6f000561a',0,0);
INSERT INTO "metrics" VALUES('validation_roc_auc',1.0,1798769024578,'ddf5d105bdd44554a20256e6f000561a',0,0);
INSERT INTO "metrics" VALUES('test_accuracy',1.0,1798769024578,'ddf5d105bdd44554a20256e6f000561a',0,0);
INSERT INTO "metrics" VALUES('test_macro_f1',1.0,1798769024578,'ddf5d105bdd44554a20256e6f000561a',0,0);
INSERT INTO "metrics" VALUES('test_weighted_f1',1.0,1798769024578,'ddf5d105bdd44554a20256e6f000561a',0,0);
INSERT INTO "metrics" VALUES('test_log_loss',1.91323335446938577915e-03,1798769024578,'ddf5d105bdd44554a20256e6f000561a',0,0);
INSERT INTO "metrics" VALUES('test_roc_auc',1.0,1798769024578,'ddf5d105bdd44554a20256e6f000561a',0,0);
CREATE TABLE "model_definitions" (
	model_definition_id VARCHAR(36) NOT NULL, 
	name VARCHAR(255) NOT NULL, 
	secret_id VARCHAR(36), 
	provider VARCHAR(64) NOT NULL, 
	model_name VARCHAR(256) NOT NULL, 
	created_by VARCHAR(255), 
	created_at BIGINT NOT NULL, 
	last_updated_by VARCHAR(255), 
	last_updated_at BIGINT NOT NULL, 
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, 
	CONSTRAINT model_definitions_pk PRIMARY KEY (model_definition_id), 
	CONSTRAINT fk_model_definitions_secret_id FOREIGN KEY(secret_id) REFERENCES secrets (secret_id) ON DELETE SET NULL, 
	CONSTRAINT uq_model_definitions_workspace_name UNIQUE (workspace, name)
);
CREATE TABLE "model_version_tags" (
	"key" VARCHAR(250) NOT NULL, 
	value TEXT, 
	name VARCHAR(256) NOT NULL, 
	version INTEGER NOT NULL, 
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, 
	CONSTRAINT model_version_tag_pk PRIMARY KEY (workspace, "key", name, version), 
	CONSTRAINT fk_model_version_tags_model_versions FOREIGN KEY(workspace, name, version) REFERENCES model_versions (workspace, name, version) ON UPDATE CASCADE
);
INSERT INTO "model_version_tags" VALUES('seqarena.bundle_key','bac664ae3586f801','sales',1,'default');
INSERT INTO "model_version_tags" VALUES('seqarena.workspace','e0ec22e0872f4248b6ff208afd96ba40','sales',1,'default');
INSERT INTO "model_version_tags" VALUES('seqarena.model_id','m-726aa6ee54bc479c9a372eb3ba856a6e','sales',1,'default');
INSERT INTO "model_version_tags" VALUES('family','theta','sales',1,'default');
INSERT INTO "model_version_tags" VALUES('data_version','b83241ba5d887fa42eb2b1fd6efbff2d','sales',1,'default');
INSERT INTO "model_version_tags" VALUES('seqarena.bundle_key','7651ff429ec6bfc7','reviews',1,'default');
INSERT INTO "model_version_tags" VALUES('seqarena.workspace','e0ec22e0872f4248b6ff208afd96ba40','reviews',1,'default');
INSERT INTO "model_version_tags" VALUES('seqarena.model_id','m-3183ee8fa8c64daca6115abed69185a2','reviews',1,'default');
INSERT INTO "model_version_tags" VALUES('family','tfidf','reviews',1,'default');
INSERT INTO "model_version_tags" VALUES('data_version','391806d19df16b0bbfda13d6208b96d3','reviews',1,'default');
CREATE TABLE "model_versions" (
	name VARCHAR(256) NOT NULL, 
	version INTEGER NOT NULL, 
	creation_time BIGINT, 
	last_updated_time BIGINT, 
	description VARCHAR(5000), 
	user_id VARCHAR(256), 
	current_stage VARCHAR(20), 
	source VARCHAR(500), 
	run_id VARCHAR(32), 
	status VARCHAR(20), 
	status_message VARCHAR(500), 
	run_link VARCHAR(500), 
	storage_location VARCHAR(500), 
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, 
	CONSTRAINT model_version_pk PRIMARY KEY (workspace, name, version), 
	CONSTRAINT fk_model_versions_registered_models FOREIGN KEY(workspace, name) REFERENCES registered_models (workspace, name) ON UPDATE CASCADE
);
INSERT INTO "model_versions" VALUES('sales',1,1798769000768,1798769000768,'theta beats the naive baseline, seasonal_naive: its test mase is 0.4552 against 0.9326, or 51.2% better (p = 0.005).',NULL,'None','file:///stored-project/arena/mlflow/sales/models/m-726aa6ee54bc479c9a372eb3ba856a6e/artifacts','7b56167bd6664e0f9e0970cde49d783c','READY',NULL,NULL,'file:///stored-project/arena/mlflow/sales/models/m-726aa6ee54bc479c9a372eb3ba856a6e/artifacts','default');
INSERT INTO "model_versions" VALUES('reviews',1,1798769024621,1798769024621,'tfidf beats the naive baseline, majority: its test accuracy is 1 against 0.4444 (p < 0.001).',NULL,'None','file:///stored-project/arena/mlflow/reviews/models/m-3183ee8fa8c64daca6115abed69185a2/artifacts','ddf5d105bdd44554a20256e6f000561a','READY',NULL,NULL,'file:///stored-project/arena/mlflow/reviews/models/m-3183ee8fa8c64daca6115abed69185a2/artifacts','default');
CREATE TABLE online_scoring_configs (
	online_scoring_config_id VARCHAR(36) NOT NULL, 
	scorer_id VARCHAR(36) NOT NULL, 
	sample_rate FLOAT NOT NULL, 
	experiment_id INTEGER NOT NULL, 
	filter_string TEXT, 
	CONSTRAINT online_scoring_config_pk PRIMARY KEY (online_scoring_config_id), 
	CONSTRAINT fk_online_scoring_configs_scorer_id FOREIGN KEY(scorer_id) REFERENCES scorers (scorer_id) ON DELETE CASCADE, 
	CONSTRAINT fk_online_scoring_configs_experiment_id FOREIGN KEY(experiment_id) REFERENCES experiments (experiment_id)
);
CREATE TABLE "params" (
	"key" VARCHAR(250) NOT NULL, 
	value VARCHAR(8000) NOT NULL, 
	run_uuid VARCHAR(32) NOT NULL, 
	CONSTRAINT param_pk PRIMARY KEY ("key", run_uuid), 
	FOREIGN KEY(run_uuid) REFERENCES runs (run_uuid)
);
INSERT INTO "params" VALUES('horizon','2','7b56167bd6664e0f9e0970cde49d783c');
INSERT INTO "params" VALUES('transform','auto','7b56167bd6664e0f9e0970cde49d783c');
INSERT INTO "params" VALUES('data_version','b83241ba5d887fa42eb2b1fd6efbff2d','7b56167bd6664e0f9e0970cde49d783c');
INSERT INTO "params" VALUES('trials','1','7b56167bd6664e0f9e0970cde49d783c');
INSERT INTO "params" VALUES('seed','0','7b56167bd6664e0f9e0970cde49d783c');
INSERT INTO "params" VALUES('seeds','1','7b56167bd6664e0f9e0970cde49d783c');
INSERT INTO "params" VALUES('workers','1','7b56167bd6664e0f9e0970cde49d783c');
INSERT INTO "params" VALUES('strategy','ddp','7b56167bd6664e0f9e0970cde49d783c');
INSERT INTO "params" VALUES('family','naive','1a85bf39b8d14484bf5be50bb6cf6628');
INSERT INTO "params" VALUES('data_version','b83241ba5d887fa42eb2b1fd6efbff2d','1a85bf39b8d14484bf5be50bb6cf6628');
INSERT INTO "params" VALUES('seed','0','1a85bf39b8d14484bf5be50bb6cf6628');
INSERT INTO "params" VALUES('family','seasonal_naive','64b171f2676c46558235b77bdc5d99df');
INSERT INTO "params" VALUES('data_version','b83241ba5d887fa42eb2b1fd6efbff2d','64b171f2676c46558235b77bdc5d99df');
INSERT INTO "params" VALUES('seed','0','64b171f2676c46558235b77bdc5d99df');
INSERT INTO "params" VALUES('workers','1','1a85bf39b8d14484bf5be50bb6cf6628');
INSERT INTO "params" VALUES('optimised','True','3a0ee67d78f34ed48f7d94f695c31ba8');
INSERT INTO "params" VALUES('family','theta','3a0ee67d78f34ed48f7d94f695c31ba8');
INSERT INTO "params" VALUES('data_version','b83241ba5d887fa42eb2b1fd6efbff2d','3a0ee67d78f34ed48f7d94f695c31ba8');
INSERT INTO "params" VALUES('seed','0','3a0ee67d78f34ed48f7d94f695c31ba8');
INSERT INTO "params" VALUES('workers','1','64b171f2676c46558235b77bdc5d99df');
INSERT INTO "params" VALUES('workers','1','3a0ee67d78f34ed48f7d94f695c31ba8');
INSERT INTO "params" VALUES('transform','auto','ddf5d105bdd44554a20256e6f000561a');
INSERT INTO "params" VALUES('min_precision','0.9','ddf5d105bdd44554a20256e6f000561a');
INSERT INTO "params" VALUES('data_version','391806d19df16b0bbfda13d6208b96d3','ddf5d105bdd44554a20256e6f000561a');
INSERT INTO "params" VALUES('trials','1','ddf5d105bdd44554a20256e6f000561a');
INSERT INTO "params" VALUES('seed','0','ddf5d105bdd44554a20256e6f000561a');
INSERT INTO "params" VALUES('seeds','1','ddf5d105bdd44554a20256e6f000561a');
INSERT INTO "params" VALUES('workers','1','ddf5d105bdd44554a20256e6f000561a');
INSERT INTO "params" VALUES('strategy','ddp','ddf5d105bdd44554a20256e6f000561a');
INSERT INTO "params" VALUES('family','majority','ea919cd85cbf422d8a3da6a2ffab80ad');
INSERT INTO "params" VALUES('data_version','391806d19df16b0bbfda13d6208b96d3','ea919cd85cbf422d8a3da6a2ffab80ad');
INSERT INTO "params" VALUES('seed','0','ea919cd85cbf422d8a3da6a2ffab80ad');
INSERT INTO "params" VALUES('c','0.5','9b0951434f4f4572977084c9ae91b719');
INSERT INTO "params" VALUES('word_ngrams','2','9b0951434f4f4572977084c9ae91b719');
INSERT INTO "params" VALUES('char_ngrams','5','9b0951434f4f4572977084c9ae91b719');
INSERT INTO "params" VALUES('naive_bayes','0.5','9b0951434f4f4572977084c9ae91b719');
INSERT INTO "params" VALUES('balanced','False','9b0951434f4f4572977084c9ae91b719');
INSERT INTO "params" VALUES('family','tfidf','9b0951434f4f4572977084c9ae91b719');
INSERT INTO "params" VALUES('data_version','391806d19df16b0bbfda13d6208b96d3','9b0951434f4f4572977084c9ae91b719');
INSERT INTO "params" VALUES('seed','0','9b0951434f4f4572977084c9ae91b719');
INSERT INTO "params" VALUES('workers','1','ea919cd85cbf422d8a3da6a2ffab80ad');
INSERT INTO "params" VALUES('workers','1','9b0951434f4f4572977084c9ae91b719');
CREATE TABLE "registered_model_aliases" (
	alias VARCHAR(256) NOT NULL, 
	version INTEGER NOT NULL, 
	name VARCHAR(256) NOT NULL, 
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, 
	CONSTRAINT registered_model_alias_pk PRIMARY KEY (workspace, name, alias), 
	CONSTRAINT fk_registered_model_aliases_registered_models FOREIGN KEY(workspace, name) REFERENCES registered_models (workspace, name) ON DELETE CASCADE ON UPDATE CASCADE
);
INSERT INTO "registered_model_aliases" VALUES('champion',1,'sales','default');
INSERT INTO "registered_model_aliases" VALUES('champion',1,'reviews','default');
CREATE TABLE "registered_model_tags" (
	"key" VARCHAR(250) NOT NULL, 
	value VARCHAR(5000), 
	name VARCHAR(256) NOT NULL, 
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, 
	CONSTRAINT registered_model_tag_pk PRIMARY KEY (workspace, "key", name), 
	CONSTRAINT fk_registered_model_tags_registered_models FOREIGN KEY(workspace, name) REFERENCES registered_models (workspace, name) ON UPDATE CASCADE
);
INSERT INTO "registered_model_tags" VALUES('seqarena.first_version','1','sales','default');
INSERT INTO "registered_model_tags" VALUES('seqarena.first_version','1','reviews','default');
CREATE TABLE "registered_models" (
	name VARCHAR(256) NOT NULL, 
	creation_time BIGINT, 
	last_updated_time BIGINT, 
	description VARCHAR(5000), 
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, 
	CONSTRAINT registered_model_pk PRIMARY KEY (workspace, name)
);
INSERT INTO "registered_models" VALUES('sales',1798769000753,1798769000768,NULL,'default');
INSERT INTO "registered_models" VALUES('reviews',1798769024610,1798769024621,NULL,'default');
CREATE TABLE review_queue_items (
	queue_id VARCHAR(36) NOT NULL, 
	item_type VARCHAR(16) NOT NULL, 
	item_id VARCHAR(50) NOT NULL, 
	status VARCHAR(16) NOT NULL, 
	completed_by VARCHAR(250), 
	completed_time_ms BIGINT, 
	creation_time_ms BIGINT NOT NULL, 
	last_update_time_ms BIGINT NOT NULL, 
	CONSTRAINT review_queue_items_pk PRIMARY KEY (queue_id, item_id), 
	CONSTRAINT fk_review_queue_items_queue_id FOREIGN KEY(queue_id) REFERENCES review_queues (queue_id) ON DELETE CASCADE
);
CREATE TABLE review_queue_label_schemas (
	queue_id VARCHAR(36) NOT NULL, 
	schema_id VARCHAR(36) NOT NULL, 
	CONSTRAINT review_queue_label_schemas_pk PRIMARY KEY (queue_id, schema_id), 
	CONSTRAINT fk_review_queue_label_schemas_queue_id FOREIGN KEY(queue_id) REFERENCES review_queues (queue_id) ON DELETE CASCADE
);
CREATE TABLE review_queue_users (
	queue_id VARCHAR(36) NOT NULL, 
	user_id VARCHAR(250) NOT NULL, 
	CONSTRAINT review_queue_users_pk PRIMARY KEY (queue_id, user_id), 
	CONSTRAINT fk_review_queue_users_queue_id FOREIGN KEY(queue_id) REFERENCES review_queues (queue_id) ON DELETE CASCADE
);
CREATE TABLE review_queues (
	queue_id VARCHAR(36) NOT NULL, 
	experiment_id INTEGER NOT NULL, 
	name VARCHAR(250) NOT NULL, 
	queue_type VARCHAR(16) NOT NULL, 
	created_by VARCHAR(255), 
	creation_time_ms BIGINT NOT NULL, 
	last_update_time_ms BIGINT NOT NULL, 
	name_key VARCHAR(250) NOT NULL, 
	CONSTRAINT review_queues_pk PRIMARY KEY (queue_id), 
	CONSTRAINT fk_review_queues_experiment_id FOREIGN KEY(experiment_id) REFERENCES experiments (experiment_id) ON DELETE CASCADE, 
	CONSTRAINT uq_review_queues_experiment_name_key UNIQUE (experiment_id, name_key)
);
CREATE TABLE "runs" (
	run_uuid VARCHAR(32) NOT NULL, 
	name VARCHAR(250), 
	source_type VARCHAR(20), 
	source_name VARCHAR(500), 
	entry_point_name VARCHAR(50), 
	user_id VARCHAR(256), 
	status VARCHAR(9), 
	start_time BIGINT, 
	end_time BIGINT, 
	source_version VARCHAR(50), 
	lifecycle_stage VARCHAR(20), 
	artifact_uri VARCHAR(200), 
	experiment_id INTEGER, deleted_time BIGINT, 
	CONSTRAINT run_pk PRIMARY KEY (run_uuid), 
	CONSTRAINT source_type CHECK (source_type IN ('NOTEBOOK', 'JOB', 'LOCAL', 'UNKNOWN', 'PROJECT')), 
	CONSTRAINT runs_lifecycle_stage CHECK (lifecycle_stage IN ('active', 'deleted')), 
	FOREIGN KEY(experiment_id) REFERENCES experiments (experiment_id), 
	CHECK (status IN ('SCHEDULED', 'FAILED', 'FINISHED', 'RUNNING', 'KILLED'))
);
INSERT INTO "runs" VALUES('7b56167bd6664e0f9e0970cde49d783c','sales','UNKNOWN','','','unknown','FINISHED',1798768996776,1798769001967,'','active','file:///stored-project/arena/mlflow/sales/7b56167bd6664e0f9e0970cde49d783c/artifacts',1,NULL);
INSERT INTO "runs" VALUES('1a85bf39b8d14484bf5be50bb6cf6628','naive #1','UNKNOWN','','','unknown','FINISHED',1798768996809,1798768996875,'','active','file:///stored-project/arena/mlflow/sales/1a85bf39b8d14484bf5be50bb6cf6628/artifacts',1,NULL);
INSERT INTO "runs" VALUES('64b171f2676c46558235b77bdc5d99df','seasonal_naive #1','UNKNOWN','','','unknown','FINISHED',1798768996833,1798768996924,'','active','file:///stored-project/arena/mlflow/sales/64b171f2676c46558235b77bdc5d99df/artifacts',1,NULL);
INSERT INTO "runs" VALUES('3a0ee67d78f34ed48f7d94f695c31ba8','theta #1','UNKNOWN','','','unknown','FINISHED',1798768996886,1798768996949,'','active','file:///stored-project/arena/mlflow/sales/3a0ee67d78f34ed48f7d94f695c31ba8/artifacts',1,NULL);
INSERT INTO "runs" VALUES('ddf5d105bdd44554a20256e6f000561a','reviews','UNKNOWN','','','unknown','FINISHED',1798769020783,1798769025139,'','active','file:///stored-project/arena/mlflow/reviews/ddf5d105bdd44554a20256e6f000561a/artifacts',2,NULL);
INSERT INTO "runs" VALUES('ea919cd85cbf422d8a3da6a2ffab80ad','majority #1','UNKNOWN','','','unknown','FINISHED',1798769020865,1798769020949,'','active','file:///stored-project/arena/mlflow/reviews/ea919cd85cbf422d8a3da6a2ffab80ad/artifacts',2,NULL);
INSERT INTO "runs" VALUES('9b0951434f4f4572977084c9ae91b719','tfidf #1','UNKNOWN','','','unknown','FINISHED',1798769020897,1798769022052,'','active','file:///stored-project/arena/mlflow/reviews/9b0951434f4f4572977084c9ae91b719/artifacts',2,NULL);
CREATE TABLE scheduler_leases (
	lease_key VARCHAR(255) NOT NULL, 
	acquired_at BIGINT NOT NULL, 
	ttl_seconds INTEGER NOT NULL, 
	CONSTRAINT scheduler_leases_pk PRIMARY KEY (lease_key)
);
CREATE TABLE scorer_versions (
	scorer_id VARCHAR(36) NOT NULL, 
	scorer_version INTEGER NOT NULL, 
	serialized_scorer TEXT NOT NULL, 
	creation_time BIGINT, 
	CONSTRAINT scorer_version_pk PRIMARY KEY (scorer_id, scorer_version), 
	CONSTRAINT fk_scorer_versions_scorer_id FOREIGN KEY(scorer_id) REFERENCES scorers (scorer_id) ON DELETE CASCADE
);
CREATE TABLE scorers (
	experiment_id INTEGER NOT NULL, 
	scorer_name VARCHAR(256) NOT NULL, 
	scorer_id VARCHAR(36) NOT NULL, 
	CONSTRAINT scorer_pk PRIMARY KEY (scorer_id), 
	CONSTRAINT fk_scorers_experiment_id FOREIGN KEY(experiment_id) REFERENCES experiments (experiment_id) ON DELETE CASCADE
);
CREATE TABLE "secrets" (
	secret_id VARCHAR(36) NOT NULL, 
	secret_name VARCHAR(255) NOT NULL, 
	encrypted_value BLOB NOT NULL, 
	wrapped_dek BLOB NOT NULL, 
	kek_version INTEGER NOT NULL, 
	masked_value VARCHAR(500) NOT NULL, 
	provider VARCHAR(64), 
	auth_config TEXT, 
	description TEXT, 
	created_by VARCHAR(255), 
	created_at BIGINT NOT NULL, 
	last_updated_by VARCHAR(255), 
	last_updated_at BIGINT NOT NULL, 
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, 
	CONSTRAINT secrets_pk PRIMARY KEY (secret_id), 
	CONSTRAINT uq_secrets_workspace_secret_name UNIQUE (workspace, secret_name)
);
CREATE TABLE skill_aliases (
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, 
	organization VARCHAR(64) DEFAULT '' NOT NULL, 
	name VARCHAR(128) NOT NULL, 
	alias VARCHAR(256) NOT NULL, 
	version INTEGER NOT NULL, 
	CONSTRAINT skill_aliases_pk PRIMARY KEY (workspace, organization, name, alias), 
	CONSTRAINT skill_aliases_skill_fkey FOREIGN KEY(workspace, organization, name) REFERENCES skills (workspace, organization, name) ON DELETE CASCADE ON UPDATE CASCADE
);
CREATE TABLE skill_tags (
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, 
	organization VARCHAR(64) DEFAULT '' NOT NULL, 
	name VARCHAR(128) NOT NULL, 
	"key" VARCHAR(250) NOT NULL, 
	value TEXT, 
	CONSTRAINT skill_tags_pk PRIMARY KEY (workspace, organization, name, "key"), 
	CONSTRAINT skill_tags_skill_fkey FOREIGN KEY(workspace, organization, name) REFERENCES skills (workspace, organization, name) ON DELETE CASCADE ON UPDATE CASCADE
);
CREATE TABLE skill_version_tags (
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, 
	organization VARCHAR(64) DEFAULT '' NOT NULL, 
	name VARCHAR(128) NOT NULL, 
	version INTEGER NOT NULL, 
	"key" VARCHAR(250) NOT NULL, 
	value TEXT, 
	CONSTRAINT skill_version_tags_pk PRIMARY KEY (workspace, organization, name, version, "key"), 
	CONSTRAINT skill_version_tags_version_fkey FOREIGN KEY(workspace, organization, name, version) REFERENCES skill_versions (workspace, organization, name, version) ON DELETE CASCADE ON UPDATE CASCADE
);
CREATE TABLE skill_versions (
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, 
	organization VARCHAR(64) DEFAULT '' NOT NULL, 
	name VARCHAR(128) NOT NULL, 
	version INTEGER NOT NULL, 
	source_type VARCHAR(20), 
	source VARCHAR(2048), 
	ref VARCHAR(2048), 
	subpath VARCHAR(2048), 
	digest VARCHAR(64), 
	status VARCHAR(20) DEFAULT 'active' NOT NULL, 
	created_by VARCHAR(256), 
	last_updated_by VARCHAR(256), 
	created_at BIGINT NOT NULL, 
	last_updated_at BIGINT NOT NULL, 
	CONSTRAINT skill_versions_pk PRIMARY KEY (workspace, organization, name, version), 
	CONSTRAINT skill_versions_skill_fkey FOREIGN KEY(workspace, organization, name) REFERENCES skills (workspace, organization, name) ON DELETE CASCADE ON UPDATE CASCADE
);
CREATE TABLE skills (
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, 
	organization VARCHAR(64) DEFAULT '' NOT NULL, 
	name VARCHAR(128) NOT NULL, 
	description TEXT, 
	icons JSON, 
	search_text TEXT, 
	created_by VARCHAR(256), 
	last_updated_by VARCHAR(256), 
	created_at BIGINT NOT NULL, 
	last_updated_at BIGINT NOT NULL, 
	CONSTRAINT skills_pk PRIMARY KEY (workspace, organization, name)
);
CREATE TABLE span_metrics (
	trace_id VARCHAR(50) NOT NULL, 
	span_id VARCHAR(50) NOT NULL, 
	"key" VARCHAR(250) NOT NULL, 
	value FLOAT, 
	CONSTRAINT span_metrics_pk PRIMARY KEY (trace_id, span_id, "key"), 
	CONSTRAINT fk_span_metrics_span FOREIGN KEY(trace_id, span_id) REFERENCES spans (trace_id, span_id) ON DELETE CASCADE
);
CREATE TABLE "spans" (
	trace_id VARCHAR(50) NOT NULL, 
	experiment_id INTEGER NOT NULL, 
	span_id VARCHAR(50) NOT NULL, 
	parent_span_id VARCHAR(50), 
	name TEXT, 
	type VARCHAR(500), 
	status VARCHAR(50) NOT NULL, 
	start_time_unix_nano BIGINT NOT NULL, 
	end_time_unix_nano BIGINT, 
	duration_ns BIGINT GENERATED ALWAYS AS (end_time_unix_nano - start_time_unix_nano) STORED, 
	content TEXT NOT NULL, 
	input_cost FLOAT, 
	output_cost FLOAT, 
	total_cost FLOAT, 
	model_name VARCHAR(500), 
	model_provider VARCHAR(500), 
	CONSTRAINT spans_pk PRIMARY KEY (trace_id, span_id), 
	CONSTRAINT fk_spans_experiment_id FOREIGN KEY(experiment_id) REFERENCES experiments (experiment_id), 
	CONSTRAINT fk_spans_trace_id FOREIGN KEY(trace_id) REFERENCES trace_info (request_id) ON DELETE CASCADE
);
CREATE TABLE sql_assessment_daily_rollups (
	id INTEGER NOT NULL, 
	experiment_id INTEGER NOT NULL, 
	rollup_day DATE NOT NULL, 
	metric_name VARCHAR(250) NOT NULL, 
	grouping_set VARCHAR(50) NOT NULL, 
	sample_count BIGINT NOT NULL, 
	sum_value FLOAT, 
	min_value FLOAT, 
	max_value FLOAT, 
	CONSTRAINT sql_assessment_daily_rollups_pk PRIMARY KEY (id)
);
CREATE TABLE sql_span_cost_daily_rollups (
	id INTEGER NOT NULL, 
	experiment_id INTEGER NOT NULL, 
	rollup_day DATE NOT NULL, 
	metric_name VARCHAR(250) NOT NULL, 
	grouping_set VARCHAR(50) NOT NULL, 
	model_name VARCHAR(500), 
	model_provider VARCHAR(500), 
	sample_count BIGINT NOT NULL, 
	sum_value FLOAT, 
	min_value FLOAT, 
	max_value FLOAT, 
	CONSTRAINT sql_span_cost_daily_rollups_pk PRIMARY KEY (id)
);
CREATE TABLE sql_trace_metric_daily_rollups (
	id INTEGER NOT NULL, 
	experiment_id INTEGER NOT NULL, 
	rollup_day DATE NOT NULL, 
	metric_name VARCHAR(250) NOT NULL, 
	grouping_set VARCHAR(50) NOT NULL, 
	trace_status VARCHAR(50), 
	sample_count BIGINT NOT NULL, 
	sum_value FLOAT, 
	min_value FLOAT, 
	max_value FLOAT, 
	p50_value FLOAT, 
	p90_value FLOAT, 
	p99_value FLOAT, 
	CONSTRAINT sql_trace_metric_daily_rollups_pk PRIMARY KEY (id)
);
CREATE TABLE sql_trace_rollup_rebuild_queue (
	experiment_id INTEGER NOT NULL, 
	rollup_day DATE NOT NULL, 
	rollup_family VARCHAR(50) NOT NULL, 
	CONSTRAINT sql_trace_rollup_rebuild_queue_pk PRIMARY KEY (experiment_id, rollup_day, rollup_family)
);
CREATE TABLE "tags" (
	"key" VARCHAR(250) NOT NULL, 
	value VARCHAR(8000), 
	run_uuid VARCHAR(32) NOT NULL, 
	CONSTRAINT tag_pk PRIMARY KEY ("key", run_uuid), 
	FOREIGN KEY(run_uuid) REFERENCES runs (run_uuid)
);
INSERT INTO "tags" VALUES('seqarena.run_key','c7f0db648fb93d57','7b56167bd6664e0f9e0970cde49d783c');
INSERT INTO "tags" VALUES('data_version','b83241ba5d887fa42eb2b1fd6efbff2d','7b56167bd6664e0f9e0970cde49d783c');
INSERT INTO "tags" VALUES('task','forecast','7b56167bd6664e0f9e0970cde49d783c');
INSERT INTO "tags" VALUES('mlflow.runName','sales','7b56167bd6664e0f9e0970cde49d783c');
INSERT INTO "tags" VALUES('mlflow.parentRunId','7b56167bd6664e0f9e0970cde49d783c','1a85bf39b8d14484bf5be50bb6cf6628');
INSERT INTO "tags" VALUES('seqarena.trial_key','naive-69980e89-0001-830b53','1a85bf39b8d14484bf5be50bb6cf6628');
INSERT INTO "tags" VALUES('family','naive','1a85bf39b8d14484bf5be50bb6cf6628');
INSERT INTO "tags" VALUES('data_version','b83241ba5d887fa42eb2b1fd6efbff2d','1a85bf39b8d14484bf5be50bb6cf6628');
INSERT INTO "tags" VALUES('mlflow.runName','naive #1','1a85bf39b8d14484bf5be50bb6cf6628');
INSERT INTO "tags" VALUES('mlflow.parentRunId','7b56167bd6664e0f9e0970cde49d783c','64b171f2676c46558235b77bdc5d99df');
INSERT INTO "tags" VALUES('seqarena.trial_key','seasonal_naive-fca1c05b-0001-fd626e','64b171f2676c46558235b77bdc5d99df');
INSERT INTO "tags" VALUES('family','seasonal_naive','64b171f2676c46558235b77bdc5d99df');
INSERT INTO "tags" VALUES('data_version','b83241ba5d887fa42eb2b1fd6efbff2d','64b171f2676c46558235b77bdc5d99df');
INSERT INTO "tags" VALUES('mlflow.runName','seasonal_naive #1','64b171f2676c46558235b77bdc5d99df');
INSERT INTO "tags" VALUES('launcher','tune','1a85bf39b8d14484bf5be50bb6cf6628');
INSERT INTO "tags" VALUES('node','ca643188b45613c923b045cd95bf9455f84eb46120e38377a1bfb1b2','1a85bf39b8d14484bf5be50bb6cf6628');
INSERT INTO "tags" VALUES('outcome','scored','1a85bf39b8d14484bf5be50bb6cf6628');
INSERT INTO "tags" VALUES('mlflow.parentRunId','7b56167bd6664e0f9e0970cde49d783c','3a0ee67d78f34ed48f7d94f695c31ba8');
INSERT INTO "tags" VALUES('seqarena.trial_key','theta-dfbe2133-0001-2f67db','3a0ee67d78f34ed48f7d94f695c31ba8');
INSERT INTO "tags" VALUES('family','theta','3a0ee67d78f34ed48f7d94f695c31ba8');
INSERT INTO "tags" VALUES('data_version','b83241ba5d887fa42eb2b1fd6efbff2d','3a0ee67d78f34ed48f7d94f695c31ba8');
INSERT INTO "tags" VALUES('mlflow.runName','theta #1','3a0ee67d78f34ed48f7d94f695c31ba8');
INSERT INTO "tags" VALUES('launcher','tune','64b171f2676c46558235b77bdc5d99df');
INSERT INTO "tags" VALUES('node','ca643188b45613c923b045cd95bf9455f84eb46120e38377a1bfb1b2','64b171f2676c46558235b77bdc5d99df');
INSERT INTO "tags" VALUES('outcome','scored','64b171f2676c46558235b77bdc5d99df');
INSERT INTO "tags" VALUES('launcher','tune','3a0ee67d78f34ed48f7d94f695c31ba8');
INSERT INTO "tags" VALUES('node','ca643188b45613c923b045cd95bf9455f84eb46120e38377a1bfb1b2','3a0ee67d78f34ed48f7d94f695c31ba8');
INSERT INTO "tags" VALUES('outcome','scored','3a0ee67d78f34ed48f7d94f695c31ba8');
INSERT INTO "tags" VALUES('winner','theta','7b56167bd6664e0f9e0970cde49d783c');
INSERT INTO "tags" VALUES('verdict','beats_baseline','7b56167bd6664e0f9e0970cde49d783c');
INSERT INTO "tags" VALUES('seqarena.run_key','5efe3f65c43e02c4','ddf5d105bdd44554a20256e6f000561a');
INSERT INTO "tags" VALUES('data_version','391806d19df16b0bbfda13d6208b96d3','ddf5d105bdd44554a20256e6f000561a');
INSERT INTO "tags" VALUES('task','classify','ddf5d105bdd44554a20256e6f000561a');
INSERT INTO "tags" VALUES('mlflow.runName','reviews','ddf5d105bdd44554a20256e6f000561a');
INSERT INTO "tags" VALUES('mlflow.parentRunId','ddf5d105bdd44554a20256e6f000561a','ea919cd85cbf422d8a3da6a2ffab80ad');
INSERT INTO "tags" VALUES('seqarena.trial_key','majority-752341a3-0001-c2818e','ea919cd85cbf422d8a3da6a2ffab80ad');
INSERT INTO "tags" VALUES('family','majority','ea919cd85cbf422d8a3da6a2ffab80ad');
INSERT INTO "tags" VALUES('data_version','391806d19df16b0bbfda13d6208b96d3','ea919cd85cbf422d8a3da6a2ffab80ad');
INSERT INTO "tags" VALUES('mlflow.runName','majority #1','ea919cd85cbf422d8a3da6a2ffab80ad');
INSERT INTO "tags" VALUES('mlflow.parentRunId','ddf5d105bdd44554a20256e6f000561a','9b0951434f4f4572977084c9ae91b719');
INSERT INTO "tags" VALUES('seqarena.trial_key','tfidf-5d1ce8f2-0001-be6db6','9b0951434f4f4572977084c9ae91b719');
INSERT INTO "tags" VALUES('family','tfidf','9b0951434f4f4572977084c9ae91b719');
INSERT INTO "tags" VALUES('data_version','391806d19df16b0bbfda13d6208b96d3','9b0951434f4f4572977084c9ae91b719');
INSERT INTO "tags" VALUES('mlflow.runName','tfidf #1','9b0951434f4f4572977084c9ae91b719');
INSERT INTO "tags" VALUES('launcher','tune','ea919cd85cbf422d8a3da6a2ffab80ad');
INSERT INTO "tags" VALUES('node','33861dcf5252001841c73c9756ddc4e6d81b3518e0d396a0290607fd','ea919cd85cbf422d8a3da6a2ffab80ad');
INSERT INTO "tags" VALUES('outcome','scored','ea919cd85cbf422d8a3da6a2ffab80ad');
INSERT INTO "tags" VALUES('launcher','tune','9b0951434f4f4572977084c9ae91b719');
INSERT INTO "tags" VALUES('node','33861dcf5252001841c73c9756ddc4e6d81b3518e0d396a0290607fd','9b0951434f4f4572977084c9ae91b719');
INSERT INTO "tags" VALUES('outcome','scored','9b0951434f4f4572977084c9ae91b719');
INSERT INTO "tags" VALUES('winner','tfidf','ddf5d105bdd44554a20256e6f000561a');
INSERT INTO "tags" VALUES('verdict','beats_baseline','ddf5d105bdd44554a20256e6f000561a');
CREATE TABLE "trace_info" (
	request_id VARCHAR(50) NOT NULL, 
	experiment_id INTEGER NOT NULL, 
	timestamp_ms BIGINT NOT NULL, 
	execution_time_ms BIGINT, 
	status VARCHAR(50) NOT NULL, 
	client_request_id VARCHAR(50), 
	request_preview VARCHAR(1000), 
	response_preview VARCHAR(1000), 
	db_payload_generation INTEGER DEFAULT '0' NOT NULL, trace_name VARCHAR(4096), session_id VARCHAR(250), input_tokens BIGINT, output_tokens BIGINT, total_tokens BIGINT, cache_read_input_tokens BIGINT, cache_creation_input_tokens BIGINT, cache_creation_input_tokens_above_1hr BIGINT, input_cost FLOAT, output_cost FLOAT, total_cost FLOAT, 
	CONSTRAINT trace_info_pk PRIMARY KEY (request_id), 
	CONSTRAINT fk_trace_info_experiment_id FOREIGN KEY(experiment_id) REFERENCES experiments (experiment_id) ON DELETE CASCADE
);
CREATE TABLE trace_metrics (
	request_id VARCHAR(50) NOT NULL, 
	"key" VARCHAR(250) NOT NULL, 
	value FLOAT, 
	CONSTRAINT trace_metrics_pk PRIMARY KEY (request_id, "key"), 
	CONSTRAINT fk_trace_metrics_request_id FOREIGN KEY(request_id) REFERENCES trace_info (request_id) ON DELETE CASCADE
);
CREATE TABLE "trace_request_metadata" (
	"key" VARCHAR(250) NOT NULL, 
	value VARCHAR(8000), 
	request_id VARCHAR(50) NOT NULL, 
	CONSTRAINT trace_request_metadata_pk PRIMARY KEY ("key", request_id), 
	CONSTRAINT fk_trace_request_metadata_request_id FOREIGN KEY(request_id) REFERENCES trace_info (request_id) ON DELETE CASCADE
);
CREATE TABLE "trace_tags" (
	"key" VARCHAR(250) NOT NULL, 
	value VARCHAR(8000), 
	request_id VARCHAR(50) NOT NULL, 
	CONSTRAINT trace_tag_pk PRIMARY KEY ("key", request_id), 
	CONSTRAINT fk_trace_tags_request_id FOREIGN KEY(request_id) REFERENCES trace_info (request_id) ON DELETE CASCADE
);
CREATE TABLE webhook_events (
	webhook_id VARCHAR(256) NOT NULL, 
	entity VARCHAR(50) NOT NULL, 
	action VARCHAR(50) NOT NULL, 
	CONSTRAINT webhook_event_pk PRIMARY KEY (webhook_id, entity, action), 
	FOREIGN KEY(webhook_id) REFERENCES webhooks (webhook_id) ON DELETE cascade
);
CREATE TABLE "webhooks" (
	webhook_id VARCHAR(256) NOT NULL, 
	name VARCHAR(256) NOT NULL, 
	description VARCHAR(1000), 
	url VARCHAR(500) NOT NULL, 
	status VARCHAR(20) DEFAULT 'ACTIVE' NOT NULL, 
	secret VARCHAR(1000), 
	creation_timestamp BIGINT, 
	last_updated_timestamp BIGINT, 
	deleted_timestamp BIGINT, 
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, 
	CONSTRAINT webhook_pk PRIMARY KEY (webhook_id)
);
CREATE TABLE workspaces (
	name VARCHAR(63) NOT NULL, 
	description TEXT, 
	default_artifact_root TEXT, trace_archival_location TEXT, trace_archival_retention VARCHAR(32), 
	CONSTRAINT workspaces_pk PRIMARY KEY (name)
);
INSERT INTO "workspaces" VALUES('default','Default workspace for legacy resources',NULL,NULL,NULL);
CREATE INDEX index_metrics_run_uuid ON metrics (run_uuid);
CREATE INDEX index_latest_metrics_run_uuid ON latest_metrics (run_uuid);
CREATE INDEX index_inputs_destination_type_destination_id_source_type ON inputs (destination_type, destination_id, source_type);
CREATE INDEX index_inputs_input_uuid ON inputs (input_uuid);
CREATE INDEX index_params_run_uuid ON params (run_uuid);
CREATE INDEX index_trace_tags_request_id ON trace_tags (request_id);
CREATE INDEX index_trace_request_metadata_request_id ON trace_request_metadata (request_id);
CREATE INDEX index_tags_run_uuid ON tags (run_uuid);
CREATE INDEX index_datasets_experiment_id_dataset_source_type ON datasets (experiment_id, dataset_source_type);
CREATE INDEX index_datasets_dataset_uuid ON datasets (dataset_uuid);
CREATE INDEX index_logged_model_metrics_model_id ON logged_model_metrics (model_id);
CREATE INDEX index_entity_associations_association_id ON entity_associations (association_id);
CREATE INDEX index_entity_associations_reverse_lookup ON entity_associations (destination_type, destination_id, source_type, source_id);
CREATE INDEX idx_webhook_events_entity ON webhook_events (entity);
CREATE INDEX idx_webhook_events_action ON webhook_events (action);
CREATE INDEX idx_webhook_events_entity_action ON webhook_events (entity, action);
CREATE UNIQUE INDEX index_scorers_experiment_id_scorer_name ON scorers (experiment_id, scorer_name);
CREATE INDEX index_scorer_versions_scorer_id ON scorer_versions (scorer_id);
CREATE INDEX index_evaluation_dataset_tags_dataset_id ON evaluation_dataset_tags (dataset_id);
CREATE INDEX index_evaluation_dataset_records_dataset_id ON evaluation_dataset_records (dataset_id);
CREATE INDEX index_endpoint_model_mappings_endpoint_id ON endpoint_model_mappings (endpoint_id);
CREATE INDEX index_endpoint_model_mappings_model_definition_id ON endpoint_model_mappings (model_definition_id);
CREATE INDEX index_endpoint_tags_endpoint_id ON endpoint_tags (endpoint_id);
CREATE INDEX index_trace_metrics_request_id ON trace_metrics (request_id);
CREATE UNIQUE INDEX unique_endpoint_model_linkage_mapping ON endpoint_model_mappings (endpoint_id, model_definition_id, linkage_type);
CREATE INDEX index_span_metrics_trace_id_span_id ON span_metrics (trace_id, span_id);
CREATE INDEX index_evaluation_datasets_created_time ON evaluation_datasets (created_time);
CREATE INDEX index_evaluation_datasets_name ON evaluation_datasets (name);
CREATE INDEX idx_webhooks_name ON webhooks (name);
CREATE INDEX idx_webhooks_status ON webhooks (status);
CREATE TRIGGER prevent_secrets_aad_mutation
BEFORE UPDATE ON secrets
FOR EACH ROW
WHEN OLD.secret_id != NEW.secret_id OR OLD.secret_name != NEW.secret_name
BEGIN
    SELECT RAISE(ABORT, 'secret_id and secret_name are immutable (used as AAD in encryption)');
END;
CREATE INDEX index_model_definitions_provider ON model_definitions (provider);
CREATE INDEX index_model_definitions_secret_id ON model_definitions (secret_id);
CREATE INDEX index_jobs_name_status_creation_time ON jobs (job_name, workspace, status, creation_time);
CREATE INDEX idx_experiments_workspace ON experiments (workspace);
CREATE INDEX idx_registered_models_workspace ON registered_models (workspace);
CREATE INDEX idx_experiments_workspace_creation_time ON experiments (workspace, creation_time);
CREATE INDEX idx_evaluation_datasets_workspace ON evaluation_datasets (workspace);
CREATE INDEX idx_webhooks_workspace ON webhooks (workspace);
CREATE INDEX idx_secrets_workspace ON secrets (workspace);
CREATE INDEX idx_endpoints_workspace ON endpoints (workspace);
CREATE INDEX idx_model_definitions_workspace ON model_definitions (workspace);
CREATE INDEX idx_budget_policies_workspace ON budget_policies (workspace);
CREATE INDEX index_issues_experiment_id ON issues (experiment_id);
CREATE INDEX index_issues_source_run_id ON issues (source_run_id);
CREATE INDEX index_issues_status ON issues (status);
CREATE INDEX index_metrics_run_uuid_key_step ON metrics (run_uuid, "key", step);
CREATE INDEX idx_guardrails_workspace ON guardrails (workspace);
CREATE INDEX idx_guardrails_scorer ON guardrails (scorer_id, scorer_version);
CREATE INDEX idx_guardrail_configs_endpoint_id ON guardrail_configs (endpoint_id);
CREATE INDEX idx_guardrail_configs_guardrail_id ON guardrail_configs (guardrail_id);
CREATE INDEX idx_model_version_tags_workspace_name_version ON model_version_tags (workspace, name, version);
CREATE INDEX idx_registered_model_tags_workspace_name ON registered_model_tags (workspace, name);
CREATE INDEX index_label_schemas_experiment_id ON label_schemas (experiment_id);
CREATE INDEX index_review_queues_experiment_id ON review_queues (experiment_id);
CREATE INDEX index_review_queue_users_user_id ON review_queue_users (user_id);
CREATE INDEX index_review_queue_items_queue_id_status ON review_queue_items (queue_id, status);
CREATE INDEX index_review_queue_items_item_id ON review_queue_items (item_id);
CREATE INDEX index_review_queue_label_schemas_schema_id ON review_queue_label_schemas (schema_id);
CREATE INDEX idx_mcp_server_versions_latest ON mcp_server_versions (workspace, name, status, version_major DESC, version_minor DESC, version_patch DESC);
CREATE INDEX ix_mcp_access_endpoints_server_name ON mcp_access_endpoints (workspace, server_name);
CREATE INDEX ix_mcp_access_endpoints_version ON mcp_access_endpoints (workspace, server_name, server_version);
CREATE INDEX ix_mcp_access_endpoints_alias ON mcp_access_endpoints (workspace, server_name, server_alias);
CREATE INDEX idx_budget_policies_target_value ON budget_policies (target_value);
CREATE INDEX index_trace_info_experiment_id_timestamp_ms ON trace_info (experiment_id, timestamp_ms);
CREATE INDEX index_trace_info_timestamp_ms_request_id ON trace_info (timestamp_ms, request_id);
CREATE INDEX index_assessments_assessment_type ON assessments (assessment_type);
CREATE INDEX index_assessments_run_id_created_timestamp ON assessments (run_id, created_timestamp);
CREATE INDEX index_assessments_last_updated_timestamp ON assessments (last_updated_timestamp);
CREATE INDEX index_assessments_trace_id_created_timestamp ON assessments (trace_id, created_timestamp);
CREATE INDEX index_spans_experiment_id_status_type ON spans (experiment_id, status, type);
CREATE INDEX index_spans_experiment_id_type_status ON spans (experiment_id, type, status);
CREATE INDEX index_spans_experiment_id_duration ON spans (experiment_id, duration_ns);
CREATE INDEX index_spans_experiment_id_start_time ON spans (experiment_id, start_time_unix_nano);
CREATE INDEX index_trace_info_experiment_id_session_id ON trace_info (experiment_id, session_id);
CREATE INDEX idx_trace_rollups_lookup ON sql_trace_metric_daily_rollups (experiment_id, rollup_day, metric_name, grouping_set, trace_status);
CREATE INDEX idx_span_cost_rollups_lookup ON sql_span_cost_daily_rollups (experiment_id, rollup_day, metric_name, grouping_set, model_name, model_provider);
CREATE INDEX idx_assessment_rollups_lookup ON sql_assessment_daily_rollups (experiment_id, rollup_day, metric_name, grouping_set);
CREATE INDEX idx_spans_cost_trace_time_cover ON spans (trace_id, start_time_unix_nano);
CREATE INDEX idx_spans_cost_exp_time_cover ON spans (experiment_id, start_time_unix_nano);
CREATE INDEX idx_assessments_exp_trace_ts ON assessments (experiment_id, trace_timestamp_ms);
CREATE INDEX idx_assessments_exp_trace_ts_name ON assessments (experiment_id, trace_timestamp_ms, name);
CREATE INDEX idx_assessments_exp_name_valid ON assessments (experiment_id, name, valid);
CREATE INDEX index_job_locks_job_id ON job_locks (job_id);
CREATE INDEX index_jobs_status_lease_expires_at ON jobs (status, lease_expires_at);
CREATE INDEX ix_skill_versions_latest_lookup ON skill_versions (workspace, organization, name, status, version);
CREATE INDEX ix_skill_versions_digest ON skill_versions (workspace, organization, name, digest);
CREATE INDEX index_issues_experiment_last_seen ON issues (experiment_id, last_seen_timestamp);
CREATE INDEX index_issues_experiment_updated ON issues (experiment_id, last_updated_timestamp);
CREATE INDEX index_issue_categories_hash ON issue_categories (category_hash);
COMMIT;
