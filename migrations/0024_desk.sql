-- breaking: yes

drop function if exists
ragsql._fitting_test, ragsql._followed_scope, ragsql._kept_test, ragsql._open_scope,
ragsql._row_test, ragsql._sees_every_row, ragsql._whole_scope, ragsql._written_tenant,
ragsql._create_tenancy, ragsql._tenancy_sql, ragsql._tenant_test, ragsql._tenants_scope;
